py.extension_module(
  'runner',
  'runner.pyx',
  # No result changes: these only let loops with comparisons and roots vectorise.
  cpp_args: cpp.get_supported_arguments('-fno-math-errno', '-fno-trapping-math'),
  dependencies: numpy,
  subdir: 'fastforest/_steps',
  install: true,
)
