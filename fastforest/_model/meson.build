foreach name : ['packing', 'structure']
  py.extension_module(name, name + '.pyx', subdir: 'fastforest/_model', install: true)
endforeach
