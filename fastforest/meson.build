# The whole folder is installed, less the sources of the extensions and whatever has strayed in.
left_out = run_command(
  py,
  meson.project_source_root() / 'tools' / 'package_files.py',
  meson.current_source_dir(),
  check: true,
).stdout().strip().splitlines()
install_subdir(
  meson.current_source_dir(),
  exclude_files: left_out,
  install_dir: py.get_install_dir(),
  install_tag: 'python-runtime',
)

configure_file(
  input: '_version.py.in',
  output: '_version.py',
  configuration: {'VERSION': meson.project_version()},
  install_dir: py.get_install_dir() / 'fastforest',
  install_tag: 'python-runtime',
)

subdir('_model')
subdir('_inputs')
subdir('_engine')
subdir('_steps')
subdir('_runtime')
subdir('_sources')
subdir('onnx')
subdir('_serving')
