foreach name : ['engine', 'finish', 'links']
  py.extension_module(
    name,
    name + '.pyx',
    include_directories: headers,
    link_with: name == 'engine' ? kernels : [],
    dependencies: name == 'engine' ? [numpy, openmp] : [],
    subdir: 'fastforest/_engine/driver',
    install: true,
  )
endforeach
