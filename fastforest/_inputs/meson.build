foreach name : ['coders', 'columns', 'hashing', 'records', 'scatter']
  py.extension_module(name, name + '.pyx', dependencies: numpy, subdir: 'fastforest/_inputs', install: true)
endforeach
