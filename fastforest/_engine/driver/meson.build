# GCC's inline `rep` instructions are slow to start, which shows in the time of one row.
copy_flags = cpp.get_supported_arguments('-mstringop-strategy=libcall')

foreach name : ['engine', 'finish', 'links']
  py.extension_module(
    name,
    name + '.pyx',
    cpp_args: name == 'engine' ? copy_flags : [],
    include_directories: headers,
    link_with: name == 'engine' ? kernels : [],
    dependencies: name == 'engine' ? [numpy, openmp] : [],
    subdir: 'fastforest/_engine/driver',
    install: true,
  )
endforeach
