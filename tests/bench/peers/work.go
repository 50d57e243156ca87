// SPDX-License-Identifier: MIT

package main

import (
	"net/http"
	"strconv"
	"time"
)

// work answers as /work of examples/http-server does.
func work(writer http.ResponseWriter, request *http.Request) {
	ms, _ := strconv.Atoi(request.FormValue("ms"))
	size, _ := strconv.Atoi(request.FormValue("bytes"))
	time.Sleep(time.Duration(ms) * time.Millisecond)
	body := make([]byte, size)
	for i := range body {
		body[i] = 'x'
	}
	writer.Header().Set("Content-Length", strconv.Itoa(size))
	writer.Write(body)
}
