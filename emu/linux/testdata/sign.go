// This guest signs on several goroutines, collects garbage and recovers from a fault.
package main

import (
	"crypto/ed25519"
	"fmt"
	"os"
	"runtime"
	"sync"
	"time"
)

func main() {
	seed, _ := os.ReadFile("key")
	var signatures [4][]byte
	var all sync.WaitGroup
	for i := range signatures {
		all.Go(func() {
			time.Sleep(time.Millisecond)
			signatures[i] = ed25519.Sign(ed25519.NewKeyFromSeed(seed), []byte{byte(i)})
			runtime.GC()
		})
	}
	go func() {
		for { // only a signal can take the processor from this
		}
	}()
	all.Wait()
	fmt.Printf("%x\n", signatures)
	defer func() { fmt.Println(recover()) }()
	var nothing *int
	fmt.Println(*nothing)
}
