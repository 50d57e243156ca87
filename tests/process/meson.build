
foreach name : ['lifecycle', 'hostile', 'random_signal']
  test(name, python, args: files('test_@0@.py'.format(name)), suite: 'process', kwargs: tap)
endforeach
