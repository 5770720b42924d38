py.extension_module('scatter', 'scatter.pyx', subdir: 'fastforest/_inputs', install: true)
