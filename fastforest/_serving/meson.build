py.extension_module(
  'one_record',
  'one_record.pyx',
  dependencies: numpy,
  subdir: 'fastforest/_serving',
  install: true,
)
