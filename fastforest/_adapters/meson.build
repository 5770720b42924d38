subdir('lightgbm')
