# Each NAME.in becomes the system unit and the user unit gracewell-NAME.
units = [
  'batch.service',
  'counter.service',
  'hello.service',
  'slow-stop.service',
]

fs = import('fs')
hardening = fs.read('hardening.conf').strip()
unit_values = {
  'bindir': get_option('prefix') / get_option('bindir'),
  'examplesdir': examples_dir,
}

subdir('system')
subdir('user')
