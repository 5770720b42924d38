foreach name : ['intercepts', 'parsing']
  py.extension_module(name, name + '.pyx', subdir: 'fastforest/_sources/xgboost', install: true)
endforeach
