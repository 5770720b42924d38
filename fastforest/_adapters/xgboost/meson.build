py.extension_module(
  'intercepts',
  'intercepts.pyx',
  subdir: 'fastforest/_adapters/xgboost',
  install: true,
)
