project(
  'fastforest-predict',
  'cpp',
  'cython',
  version: '0.1.0',
  meson_version: '>=1.3',
  default_options: ['cpp_std=c++17', 'buildtype=release', 'cython_language=cpp'],
)

py = import('python').find_installation(pure: false)
cpp = meson.get_compiler('cpp')
openmp = dependency('openmp', required: get_option('openmp'))
numpy = declare_dependency(
  compile_args: [
    '-I' + run_command(py, '-c', 'import numpy; print(numpy.get_include())', check: true).stdout().strip(),
    '-DNPY_NO_DEPRECATED_API=NPY_1_7_API_VERSION',
  ],
)

# A fused multiply-add rounds once where the sources round twice.
add_project_arguments(cpp.get_supported_arguments('-ffp-contract=off'), language: 'cpp')
add_project_arguments(
  '-Xlanguage_level=3',
  '-Xboundscheck=False',
  '-Xwraparound=False',
  '-Xinitializedcheck=False',
  '-Xcdivision=True',
  '-Xfreethreading_compatible=True',
  '-I' + meson.project_source_root(),
  language: 'cython',
)

subdir('fastforest')
