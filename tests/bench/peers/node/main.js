// SPDX-License-Identifier: MIT
// @ts-check

// main.js HOOKS: the same service on close-with-grace. Node cannot send to a Unix datagram socket,
// so it prints a line when it is ready.
import closeWithGrace from 'close-with-grace'

/** @type {Array<() => void>} */
const hooks = Array.from({ length: Number(process.argv[2]) }, () => () => {})

closeWithGrace(async () => hooks.forEach((hook) => hook()))
setInterval(() => {}, 1e6)
console.log('ready')
