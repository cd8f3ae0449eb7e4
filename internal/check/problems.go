package check

const grantSend = "Grant Send Message on the queue to ANONYMOUS LOGON; the script from msmq check --script does so for its own queues."

// What the steps can find. Each has a row in docs/check.md.
var (
	nameUnknown = Problem{"name-unknown",
		"This host cannot resolve the name. Windows finds short names by NetBIOS, which other systems do not use.",
		"Use the full DNS name, add the name to the hosts file, or use DIRECT=TCP: with the address."}
	connectionRefused = Problem{"connection-refused",
		"The host is up, but nothing listens on the port, or a firewall rejects the connection.",
		"Install and start the Message Queuing service (Get-Service MSMQ). For msmq serve, see its --listen."}
	connectionFiltered = Problem{"connection-filtered",
		"Nothing answered: a firewall drops the connection, or the host is down.",
		"Allow inbound TCP port 1801 from this host, in Windows Firewall and in every firewall on the way."}
	unreachable = Problem{"unreachable",
		"This host has no route to the address, or cannot connect from its own.",
		"Check the address, the routes and any VPN, and --from if you gave it."}

	sessionRefused = Problem{"session-refused",
		"The queue manager turned the session down, most likely at its limit of sessions.",
		"Close other sessions to it, or raise the limit. Desktop editions of Windows allow only a few."}
	handshakeClosed = Problem{"handshake-closed",
		"The port is open, but whatever has it hung up: an msmq serve that does not allow this host, or a proxy with nothing behind it.",
		"Add this host's address to --allow of that msmq serve, or check the proxy's target."}
	handshakeSilent = Problem{"handshake-silent",
		"The port is open, but nothing speaks: the service hangs, or a proxy or another program has the port.",
		"See which program has the port (netstat -abno), and restart the Message Queuing service."}
	notMSMQ = Problem{"not-msmq",
		"Another program has the port, or something on the way alters the bytes.",
		"See which program has the port (netstat -abno), and turn off any TLS or HTTP proxy for it."}

	sessionClosed = Problem{"session-closed",
		"The queue manager hung up on a message. It does so when its machine quota or its disk is full.",
		"Empty its journals and dead-letter queues, or raise the quota, and see its event log."}
	notAcknowledged = Problem{"not-acknowledged",
		"The queue manager did not acknowledge the message, or did not report it stored: its disk stalls, or the link loses data.",
		"Check its disk and event log, and try a longer --timeout."}
	protocolFault = Problem{"protocol-fault",
		"The queue manager sent something that we read as breaking the protocol. The fault may be ours.",
		"Please report this, with the report and the capture."}

	noSuchQueue = Problem{"no-such-queue",
		`The host has no queue of that name. Often private$\ is missing from it.`,
		"Correct the name, or create the queue."}
	accessDenied = Problem{"access-denied",
		"The queue does not take messages from senders outside its domain, which is the default in a domain.", grantSend}
	queueFull = Problem{"queue-full",
		"The queue is at its quota.",
		"Receive or purge its messages, or raise its quota."}
	clockSkew = Problem{"clock-skew",
		"The probes had expired when they arrived, so the destination's clock is far ahead of this host's.",
		"Set both clocks, and check their time zones."}
	refused = Problem{"message-refused",
		"The queue refuses plain, unsigned messages. It may demand authentication or encryption.",
		"Compare the queue's Authenticated and Privacy level settings with what your senders use."}
	hostAlias = Problem{"host-alias",
		"DIRECT=OS: names an alias. Windows drops a message, without a word, unless it bears the computer's own name.",
		"Use the computer's own name or DIRECT=TCP:, or set IgnoreOSNameValidation to 1 in its MSMQ parameters."}
	silence = Problem{"no-answer",
		"Windows hides why: the queue denies anonymous senders, or does not exist, or the address is not the host's own (NAT), or no answer can reach this host.",
		grantSend + " Then check the queue's name, and that the destination can connect to this host's TCP port 1801."}

	wayBackBlocked = Problem{"way-back-blocked",
		"The destination cannot connect to this host's port 1801: a firewall or NAT is in the way, or it cannot resolve the reply host.",
		"Open or forward TCP port 1801 to this host. Behind NAT, give the outer address as --reply-host."}
	wayBackServer = Problem{"way-back-server",
		"The msmq serve on this host got no acknowledgment: it does not allow the destination, or a firewall or NAT is in the way.",
		"Add the destination to its --allow, see its log, and open or forward TCP port 1801 to this host."}
	portTaken = Problem{"port-unavailable",
		"The check cannot listen for acknowledgments. Another program has port 1801, or the address is not this host's.",
		"If msmq serve has the port, give its --dir. Otherwise stop that program, or choose another address with --from."}
	otherAddress = Problem{"way-back-other-address",
		"The destination seems to connect from another address than the one it is reached at, as with NAT or several adapters.",
		"Run msmq serve with both addresses in --allow, and check again with its --dir."}
	backlog = Problem{"messages-waiting",
		"The destination has real messages for this host. The check left them with their sender, and its answers wait behind them.",
		"Start msmq serve to take them, and check again with its --dir."}
	orderAckMissing = Problem{"order-ack-missing",
		"A transactional message arrived, but its OrderAck did not. That goes to the address that the destination saw, which NAT changes.",
		"Forward TCP port 1801 at that address to this host. Until then, transactional messages are sent again and again."}
)
