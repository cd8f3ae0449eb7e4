// Command generate writes the generated captures into the current folder. Run it with: go generate ./captures
package main

import (
	"log"
	"os"

	"github.com/msmq/msmq/captures"
)

func main() {
	for _, s := range captures.All() {
		if err := os.WriteFile(s.File, s.Bytes(), 0o644); err != nil {
			log.Fatal(err)
		}
	}
}
