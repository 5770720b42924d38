py.extension_module('cutting', 'cutting.pyx', subdir: 'fastforest/_engine/kernels', install: true)
