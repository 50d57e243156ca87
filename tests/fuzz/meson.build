# Name: what the target needs beyond its own source.
fuzzers = {
  'address': gracewell_private_dep,
  'handover': gracewell_private_dep,
  'time-span': gracewell_private_dep,
}

foreach name, needs : fuzzers
  executable(name, name + '.c', dependencies: needs, link_args: '-fsanitize=fuzzer')
endforeach
