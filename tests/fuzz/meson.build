# Name: what the target needs beyond its own source.
fuzzers = {
  'time-span': gracewell_private_dep,
}

foreach name, needs : fuzzers
  executable(name, name + '.c', dependencies: needs, link_args: '-fsanitize=fuzzer')
endforeach
