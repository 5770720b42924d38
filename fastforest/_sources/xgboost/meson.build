py.extension_module(
  'intercepts',
  'intercepts.pyx',
  subdir: 'fastforest/_sources/xgboost',
  install: true,
)
