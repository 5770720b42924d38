py.extension_module(
  'batching',
  'batching.pyx',
  dependencies: numpy,
  subdir: 'fastforest/_serving',
  install: true,
)
