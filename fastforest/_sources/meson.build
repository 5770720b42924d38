subdir('lightgbm')
subdir('onnx')
subdir('xgboost')
