# Each instruction set is compiled with exactly the features that dispatch.cpp checks for.
isa_flags = {'portable': []}
if host_machine.cpu_family() == 'aarch64' and cpp.get_argument_syntax() == 'gcc'
  isa_flags += {'neon': []}
elif host_machine.cpu_family() == 'x86_64' and cpp.get_argument_syntax() == 'gcc'
  avx2 = ['-mavx2', '-mbmi', '-mbmi2']
  avx512 = avx2 + ['-mavx512f', '-mavx512bw', '-mavx512dq', '-mavx512vl']
  foreach isa, flags : {'avx2': avx2, 'avx512': avx512}
    if cpp.has_multi_arguments(flags)
      isa_flags += {isa: flags}
    endif
  endforeach
endif

# No result changes: the first two only let loops with comparisons vectorise, and the third
# stops GCC 12 warning about its own intrinsics.
kernel_flags = cpp.get_supported_arguments(
  '-fno-math-errno',
  '-fno-trapping-math',
  '-Wno-maybe-uninitialized',
)
isa_libraries = []
built = []
foreach isa, flags : isa_flags
  isa_libraries += static_library(
    isa,
    'simd' / isa + '.cpp',
    cpp_args: flags + kernel_flags,
    gnu_symbol_visibility: 'hidden',
  )
  built += '-DFF_BUILT_' + isa.to_upper()
endforeach
kernels = static_library(
  'kernels',
  'simd/dispatch.cpp',
  cpp_args: built,
  link_with: isa_libraries,
  gnu_symbol_visibility: 'hidden',
)

foreach name : ['driver', 'finish', 'links']
  py.extension_module(
    name,
    name + '.pyx',
    link_with: name == 'driver' ? kernels : [],
    dependencies: name == 'driver' ? [numpy, openmp] : [],
    subdir: 'fastforest/_engine',
    install: true,
  )
endforeach
