foreach source : soup_dep.found() and json_dep.found() ? run_command('sh', '-c', 'cd "$0" && ls test_*.py', meson.current_source_dir(), check: true).stdout().split() : []
  test(source.substring(5, -3), python, args: files(source), suite: source == 'test_long_waits.py' ? ['systemd', 'long'] : 'systemd', priority: source == 'test_long_waits.py' ? 100 : 0, kwargs: tap)
endforeach
