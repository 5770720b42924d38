subdir('lightgbm')
subdir('xgboost')
