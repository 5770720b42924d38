foreach name : ['formulas', 'methods', 'native', 'order_statistics', 'tracing']
  py.extension_module(
    name,
    name + '.pyx',
    dependencies: numpy,
    subdir: 'fastforest/_runtime',
    install: true,
  )
endforeach
