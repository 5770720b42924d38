py.extension_module('native', 'native.pyx', subdir: 'fastforest/_runtime', install: true)
