// Package extract writes message bodies to files. A file's name is a counter and a suffix of ours: no part of it
// comes from the message.
package extract

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/msmq/msmq/body"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/sniff"
)

// Folder is where the files go. It is made on first use, and like the files is private to its owner.
type Folder struct {
	Path string
	// Decode writes a body in a known format as readable text in UTF-8, in place of its bytes.
	Decode bool
	// Written counts the messages.
	Written int
}

// Write saves a message's body, and its Extension if it has one, and returns the body's path. It replaces no file.
func (f *Folder) Write(m *packet.UserMessage) (string, error) {
	if f.Written == 0 {
		if err := os.MkdirAll(f.Path, 0o700); err != nil {
			return "", err
		}
	}
	stem := filepath.Join(f.Path, fmt.Sprintf("%06d", f.Written+1))
	path, data := stem+".bin", m.Properties.MessageBody
	if f.Decode {
		// Always .txt, so that opening one never hands the sender's XML to a browser.
		if decoded := sniff.ContentOf(m).Body; decoded.Format != body.Bytes {
			path, data = stem+".txt", []byte(decoded.Text)
		}
	}
	if err := create(path, data); err != nil {
		return "", err
	}
	f.Written++
	if extension := m.Properties.ExtensionData; len(extension) > 0 {
		return path, create(stem+".extension", extension)
	}
	return path, nil
}

func create(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists already; name an empty folder", path)
	} else if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}
