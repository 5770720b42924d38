# pyproject.toml keeps sources that are only needed for building out of the wheel.
install_subdir(meson.current_source_dir(), install_dir: py.get_install_dir(), install_tag: 'python-runtime')

configure_file(
  input: '_version.py.in',
  output: '_version.py',
  configuration: {'VERSION': meson.project_version()},
  install_dir: py.get_install_dir() / 'fastforest',
  install_tag: 'python-runtime',
)

subdir('_forest')
subdir('_engine')
subdir('_adapters')
subdir('_explain')
