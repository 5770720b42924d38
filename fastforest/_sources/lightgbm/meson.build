py.extension_module(
  'scanner',
  'scanner.pyx',
  subdir: 'fastforest/_sources/lightgbm',
  install: true,
)
