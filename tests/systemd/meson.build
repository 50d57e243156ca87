
foreach name : ['lifecycle', 'units']
  test(name, python, args: files('test_@0@.py'.format(name)), suite: 'systemd', kwargs: tap)
endforeach
