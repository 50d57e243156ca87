values = unit_values + {'hardening': hardening, 'target': 'default.target'}

foreach unit : units
  configure_file(
    input: '..' / unit + '.in',
    output: 'gracewell-' + unit,
    configuration: values,
    install_dir: get_option('prefix') / 'lib/systemd/user',
  )
endforeach
