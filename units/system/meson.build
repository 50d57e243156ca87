values = unit_values + {
  'hardening': hardening + '\n' + fs.read('hardening.conf').strip(),
  'target': 'multi-user.target',
}

foreach unit : units
  configure_file(
    input: '..' / unit + '.in',
    output: 'gracewell-' + unit,
    configuration: values,
    install_dir: get_option('prefix') / 'lib/systemd/system',
  )
endforeach
