foreach name : ['packing', 'structure']
  py.extension_module(name, name + '.pyx', subdir: 'fastforest/_forest', install: true)
endforeach
