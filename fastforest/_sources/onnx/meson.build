py.extension_module('wire', 'wire.pyx', subdir: 'fastforest/_sources/onnx', install: true)
