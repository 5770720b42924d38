py.extension_module('_maps', '_maps.pyx', subdir: 'fastforest/onnx', install: true)
