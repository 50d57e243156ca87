library_sources += files('driver.c', 'loop.c', 'poll-set.c')
