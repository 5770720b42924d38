engine_headers = include_directories('../_engine')

shap_kernels = []
foreach isa, flags : isa_flags
  # NEON is the baseline where it exists, so the portable copy uses it.
  if isa != 'neon'
    shap_kernels += static_library(
      'shap_' + isa,
      'kernel.cpp',
      cpp_args: flags + kernel_flags + ['-DFF_SHAP_KERNEL=fastforest_shap_' + isa],
      include_directories: engine_headers,
      gnu_symbol_visibility: 'hidden',
    )
  endif
endforeach

py.extension_module(
  'driver',
  ['driver.pyx', 'dispatch.cpp'],
  # The engine's binding.pxi also binds layouts, which SHAP has no use for.
  cpp_args: built + cpp.get_supported_arguments('-Wno-unused-function'),
  include_directories: engine_headers,
  link_with: shap_kernels,
  dependencies: [numpy, openmp],
  subdir: 'fastforest/_explain',
  install: true,
)
py.extension_module('survey', 'survey.pyx', subdir: 'fastforest/_explain', install: true)
