// SPDX-License-Identifier: MIT

// oklog HOOKS: the same service on oklog/run, where each hook is an actor's interrupt.
package main

import (
	"context"
	"os"
	"strconv"
	"syscall"

	"github.com/coreos/go-systemd/daemon"
	"github.com/oklog/run"
)

func main() {
	var group run.Group
	hooks, _ := strconv.Atoi(os.Args[1])
	ctx := context.Background()

	group.Add(run.SignalHandler(ctx, syscall.SIGTERM, syscall.SIGINT))
	for i := 0; i < hooks; i++ {
		done := make(chan struct{})
		group.Add(func() error { <-done; return nil }, func(error) { close(done) })
	}

	stopping := make(chan struct{})
	group.Add(func() error {
		daemon.SdNotify(false, daemon.SdNotifyReady)
		<-stopping
		return nil
	}, func(error) {
		daemon.SdNotify(false, daemon.SdNotifyStopping)
		close(stopping)
	})
	group.Run()
}
