values = unit_values + {'hardening': hardening, 'target': 'default.target'}

# The D-Bus example is on the session bus, so it has no system unit.
foreach unit : units + 'bus-service.service'
  configure_file(
    input: '..' / unit + '.in',
    output: 'gracewell-' + unit,
    configuration: values,
    install_dir: get_option('prefix') / 'lib/systemd/user',
  )
endforeach

configure_file(
  input: 'org.example.Echo.service.in',
  output: 'org.example.Echo.service',
  configuration: values,
  install_dir: get_option('datadir') / 'dbus-1/services',
)
