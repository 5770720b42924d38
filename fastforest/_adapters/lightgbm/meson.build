py.extension_module(
  'scanner',
  'scanner.pyx',
  subdir: 'fastforest/_adapters/lightgbm',
  install: true,
)
