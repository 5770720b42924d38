py.extension_module('survey', 'survey.pyx', subdir: 'fastforest/_explain', install: true)
