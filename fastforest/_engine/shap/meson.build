py.extension_module('survey', 'survey.pyx', subdir: 'fastforest/_engine/shap', install: true)
