# A kernel's loop is cpp/kernels/<name>.cpp.
kernel_names = ['walk', 'direct', 'indicators', 'across', 'treelets', 'symmetric']
kernel_names += ['sweep', 'complete', 'fixed', 'deep', 'short_deep', 'sparse_walk', 'sparse_sweep']
foreach name : ['batch', 'row', 'pairs', 'keys', 'counts', 'background']
  kernel_names += 'shap_' + name
endforeach

# An instruction set's operations are cpp/isa/<name>.hpp. It is compiled with exactly the features
# that the CPU is asked for. The fastest comes first.
avx2 = ['avx2', 'bmi', 'bmi2', 'fma']
isas = [
  ['avx512', 'x86_64', avx2 + ['avx512f', 'avx512bw', 'avx512dq', 'avx512vl']],
  ['avx2', 'x86_64', avx2],
  ['neon', 'aarch64', []],
  ['portable', '', []],
]

# No result changes: the first two only let loops with comparisons vectorise, the third keeps short
# loops in few cache lines, and the last stops GCC 12 warning about its own intrinsics.
kernel_flags = cpp.get_supported_arguments(
  '-fno-math-errno',
  '-fno-trapping-math',
  '-falign-loops=64',
  '-Wno-maybe-uninitialized',
)
# On Win64, GCC spills wide registers with aligned moves to a stack that it has not aligned (its bug
# 54412). An assembler that cannot make those moves unaligned leaves only the portable kernels.
spill_flags = []
if host_machine.system() in ['windows', 'cygwin'] and cpp.get_id() == 'gcc'
  spill_flags = ['-Wa,-muse-unaligned-vector-move']
endif

headers = include_directories('cpp')
sources = ['cpp/entries.cpp']
foreach name : ['collect', 'keys', 'ranks', 'lookups', 'refuse']
  sources += 'cpp/shared' / name + '.cpp'
endforeach
lists = {'KERNELS': '', 'BUILT_ISAS': '', 'UNBUILT_ISAS': ''}
foreach name : kernel_names
  sources += 'cpp/kernels' / name + '.cpp'
  lists += {'KERNELS': lists['KERNELS'] + f' X(@name@)'}
endforeach

isa_libraries = []
foreach isa : isas
  name = isa[0]
  flags = isa[2].length() > 0 ? spill_flags : []
  is_here = 'true'
  foreach feature : isa[2]
    flags += '-m' + feature
    is_here += f' && FF_CPU_HAS(@feature@)'
  endforeach
  suits = host_machine.cpu_family() == isa[1] and cpp.get_argument_syntax() == 'gcc'
  if get_option('emulate_avx512') and isa[1] != ''
    flags = ['-I' + meson.project_source_root() / 'tests/engine/simde', '-Wno-psabi']
    is_here = 'true'
    suits = name == 'avx512'
  endif
  if isa[1] == '' or (suits and cpp.has_multi_arguments(flags))
    isa_libraries += static_library(
      name,
      sources,
      cpp_args: flags + kernel_flags + ['-DFF_ISA=' + name],
      include_directories: headers,
      gnu_symbol_visibility: 'hidden',
    )
    lists += {'BUILT_ISAS': lists['BUILT_ISAS'] + f' X(@name@, @is_here@)'}
  else
    lists += {'UNBUILT_ISAS': lists['UNBUILT_ISAS'] + f' X(@name@)'}
  endif
endforeach
configure_file(input: 'cpp/built.hpp.in', output: 'built.hpp', configuration: lists)
kernels = static_library(
  'kernels',
  'cpp/dispatch.cpp',
  link_with: isa_libraries,
  gnu_symbol_visibility: 'hidden',
)

subdir('driver')
subdir('kernels')
subdir('shap')
