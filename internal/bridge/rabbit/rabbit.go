// Package rabbit lays out a RabbitMQ node for tests and benchmarks, with every port on loopback and every
// file in one folder. The caller runs its commands.
package rabbit

import (
	"encoding/json"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/msmq/msmq/internal/freeport"
)

// Variable names the rabbitmq-server script of version 4 or later, which speaks AMQP 1.0 without a plugin.
const Variable = "MSMQ_RABBITMQ"

// The one user of a node that has been given queues.
const User, Password = "bridge", "s3cr:t/pa55"

// Node is a node that need not be running.
type Node struct {
	Script, Home string
	// Clients and Secure are for AMQP, without and with TLS. Mapper is that of epmd.
	Clients, Secure, Mapper *net.TCPAddr
	peers                   *net.TCPAddr
}

// New chooses free ports.
func New(script, home string) (*Node, error) {
	n := &Node{Script: script, Home: home}
	for _, address := range []**net.TCPAddr{&n.Clients, &n.Secure, &n.Mapper, &n.peers} {
		var err error
		if *address, err = freeport.Reserve(); err != nil {
			return nil, err
		}
	}
	return n, nil
}

// URL is that of Clients, with the login.
func (n *Node) URL() string {
	return "amqp://" + url.UserPassword(User, Password).String() + "@" + n.Clients.String()
}

// Queue is a queue whose AMQP 1.0 address is /queues/NAME.
type Queue struct {
	Name      string
	Arguments map[string]any
	Transient bool
}

// Quorum is a queue that syncs each message before it is accepted.
func Quorum(name string) Queue {
	return Queue{Name: name, Arguments: map[string]any{"x-queue-type": "quorum"}}
}

// Configure gives the node its user, its queues and further lines of rabbitmq.conf.
func (n *Node) Configure(lines string, queues ...Queue) error {
	type object = map[string]any
	var declared []object
	for _, q := range queues {
		declared = append(declared, object{"name": q.Name, "vhost": "/", "durable": !q.Transient, "auto_delete": false, "arguments": q.Arguments})
	}
	definitions, err := json.Marshal(object{
		"vhosts": []object{{"name": "/"}}, "queues": declared,
		"users":       []object{{"name": User, "password": Password, "tags": []string{}}},
		"permissions": []object{{"user": User, "vhost": "/", "configure": ".*", "write": ".*", "read": ".*"}},
	})
	if err != nil {
		return err
	}
	path := filepath.Join(n.Home, "definitions.json")
	if err := os.WriteFile(path, definitions, 0o600); err != nil {
		return err
	}
	// A node can miss the end of a killed TLS client, whose consumer then stays until the heartbeat times out.
	lines += "\nheartbeat = 10"
	lines += "\ndefinitions.import_backend = local_filesystem\ndefinitions.skip_if_unchanged = true\ndefinitions.local.path = " + path + "\n"
	return os.WriteFile(filepath.Join(n.Home, "CONFIG_FILE.conf"), []byte(lines), 0o600)
}

// MapperCommand runs the node's own epmd, which must listen before the node starts.
func (n *Node) MapperCommand() *exec.Cmd {
	program := filepath.Join(filepath.Dir(n.Script), "epmd")
	if _, err := os.Stat(program); err != nil { // Debian's is on PATH
		program = "epmd"
	}
	return exec.Command(program, "-address", "127.0.0.1", "-port", strconv.Itoa(n.Mapper.Port))
}

// Command runs the node, as the command's own process.
func (n *Node) Command() *exec.Cmd {
	cmd := exec.Command(n.Script)
	cmd.Dir, cmd.Env = n.Home, []string{
		"PATH=" + filepath.Dir(n.Script) + string(os.PathListSeparator) + os.Getenv("PATH"), "HOME=" + n.Home, "LANG=C.UTF-8",
		"RUNNING_UNDER_SYSTEMD=true", // the script then becomes the node
		"ERL_EPMD_ADDRESS=127.0.0.1", fmt.Sprint("ERL_EPMD_PORT=", n.Mapper.Port),
		"ERL_FLAGS=-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
		"RABBITMQ_NODENAME=msmq@localhost", "RABBITMQ_NODE_IP_ADDRESS=127.0.0.1",
		fmt.Sprint("RABBITMQ_NODE_PORT=", n.Clients.Port), fmt.Sprint("RABBITMQ_DIST_PORT=", n.peers.Port),
	}
	for _, name := range []string{"MNESIA_BASE", "LOG_BASE", "CONFIG_FILE", "ADVANCED_CONFIG_FILE", "CONF_ENV_FILE", "ENABLED_PLUGINS_FILE"} {
		cmd.Env = append(cmd.Env, "RABBITMQ_"+name+"="+filepath.Join(n.Home, name))
	}
	return cmd
}
