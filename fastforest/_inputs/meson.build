foreach name : ['hashing', 'scatter']
  py.extension_module(name, name + '.pyx', subdir: 'fastforest/_inputs', install: true)
endforeach
