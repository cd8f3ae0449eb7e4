package diagnose

// Code names a kind of failure.
type Code string

// The codes. Titles and remedies are in the catalogue below.
const (
	ConnectUnanswered    Code = "connect-unanswered"
	ConnectRefused       Code = "connect-refused"
	ReturnPathBlocked    Code = "return-path-blocked"
	SenderAddressChanged Code = "sender-address-changed"
	PingUnanswered       Code = "ping-unanswered"
	SessionRefused       Code = "session-refused"
	DuplicateQMID        Code = "duplicate-qm-id"
	LoadBalanced         Code = "load-balanced-receiver"
	ReceiverFull         Code = "receiver-full"
	IdleSessionDropped   Code = "idle-session-dropped"
	AckTimeout           Code = "ack-timeout"
	CountsDisagree       Code = "counts-disagree"
	MalformedPacket      Code = "malformed-packet"
	PostsFailing         Code = "posts-failing"
	OrderAckMissing      Code = "order-ack-missing"
	HostNameMismatch     Code = "host-name-mismatch"
	SequenceRolledBack   Code = "sequence-rolled-back"
	SequenceWedged       Code = "sequence-wedged"
	MessageIDReused      Code = "message-id-reused"
	ExpiredOnArrival     Code = "expired-on-arrival"
	MessageRefused       Code = "message-refused"
	QueueNotFound        Code = "queue-not-found"
	AccessDenied         Code = "access-denied"
	QueueKindMismatch    Code = "queue-kind-mismatch"
	QueueQuotaExceeded   Code = "queue-quota-exceeded"
	ReachQueueTimeout    Code = "reach-queue-timeout"
	ArrivalUnconfirmed   Code = "arrival-unconfirmed"
	ReplyHostUnreachable Code = "reply-host-unreachable"
	DeliveredUnread      Code = "delivered-unread"
	WeakSignatureHash    Code = "weak-signature-hash"
	WCFDefaultSecurity   Code = "wcf-default-security"
	UnreadableBody       Code = "unreadable-body"
)

// Entry describes a code.
type Entry struct{ Title, Remedy string }

const newID = "a new id: on Windows, reinstall MSMQ, or set SysPrep to 1 and delete QMId under " +
	`HKLM\SOFTWARE\Microsoft\MSMQ\Parameters, then restart the service.`

// Catalogue describes every code.
var Catalogue = map[Code]Entry{
	ConnectUnanswered: {"Connections get no answer",
		"A firewall drops them, or the host is down. Open the TCP port on the host and on the way to it."},
	ConnectRefused: {"Connections are refused",
		"The host is up, but nothing listens there, or a firewall rejects the port. Start the queue manager, and check the address it listens on."},
	ReturnPathBlocked: {"The receiver cannot connect back to the sender",
		"Acknowledgments can travel on a connection of their own. Open or forward TCP port 1801 toward the sender."},
	SenderAddressChanged: {"Acknowledgments go to the sender's old address",
		"Give the sender a fixed address, or restart the receiver's queue manager so that it forgets the old one."},
	PingUnanswered: {"A sender waits for the answer to a ping",
		"Old senders connect only after an answer. Open UDP port 3527, and have the receiver answer pings."},
	SessionRefused: {"A session was refused",
		"If the ids differ, the host was reinstalled: use a DIRECT= format name, or renew its directory entry. " +
			"If not, look at the receiver's session limit and at whom it allows."},
	DuplicateQMID: {"Several addresses use one queue manager id",
		"Unless this is one host with several addresses, acknowledgments will reach the wrong clone. Give each clone " + newID},
	LoadBalanced: {"One address leads to several queue managers",
		"Exactly-once delivery needs one queue manager for each address. Send transactional messages to each host's own address."},
	ReceiverFull: {"The receiver closes each session without storing its messages",
		"Its machine quota is used up, or its disk is full. Empty its journals and dead-letter queues, or raise the quota."},
	IdleSessionDropped: {"A session died while it was idle",
		"A firewall or NAT forgets idle connections. Raise its timeout above five minutes, after which MSMQ closes them itself."},
	AckTimeout: {"Acknowledgments come too late or not at all",
		"The link is slow or the receiver's disk has stalled, so the sender closes and sends all again. Find the delay, or raise the sender's AckTimeout."},
	CountsDisagree: {"The two ends count the session's messages differently",
		"This is a fault in the queue manager that sent the count. Report it to its makers, with this capture."},
	MalformedPacket: {"A packet cannot be parsed",
		"Check that the sender speaks MSMQ, and that no proxy changes the stream. mqsniff -v shows the packet up to the failing field."},
	PostsFailing: {"Posts over HTTP keep failing",
		"The sender keeps its messages and tries again. For 401, 403 or 407, have the web server or proxy admit the sender without a login. " +
			"For 404 or 405, check the URL, and that MSMQ's HTTP support is installed. " +
			"For 5xx, check that the queue manager runs and has room in its quota and on its disk."},
	OrderAckMissing: {"Transactional messages get no OrderAck",
		"The sender keeps them, and tries again at growing intervals. Check that the receiver can reach the sender's TCP port 1801, " +
			"and see the other findings for a cause."},
	HostNameMismatch: {"The receiver may not know itself by the name in DIRECT=OS:",
		"Windows drops messages for an alias. Use the host's real name or DIRECT=TCP:, or set IgnoreOSNameValidation on the receiver."},
	SequenceRolledBack: {"A sender's transactional sequence went backwards",
		"It was restored from a backup or snapshot, and the receiver will never accept the older sequence. Give the sender " + newID},
	SequenceWedged: {"A transactional sequence waits for a message that will not come",
		"The receiver acknowledged a message and then lost it. Save the stuck messages, purge the sender's outgoing queue, and send them anew."},
	MessageIDReused: {"Different messages have the same id",
		"The sender was restored or cloned, and the receiver drops a known id for 30 minutes. Give the sender " + newID},
	ExpiredOnArrival: {"Messages arrive after their time to reach the queue",
		"Compare the clocks of the sender, the receiver and the capturing host. If they agree, clear the sender's backlog or raise TimeToReachQueue."},
	MessageRefused: {"Messages were refused",
		"Remove the cause, then send them again. Look for them in the dead-letter queues of the sender and the receiver."},
	QueueNotFound: {"The destination queue does not exist",
		`Create it, or mend the name. A private queue needs private$\ before its name.`},
	AccessDenied: {"The sender may not send to the queue",
		"Grant Send Message on the queue to the sender, or to ANONYMOUS LOGON for a sender outside the domain."},
	QueueKindMismatch: {"The message and the queue differ in being transactional",
		"Send in a transaction to a transactional queue, and without one to any other."},
	QueueQuotaExceeded: {"The destination queue is full",
		"Receive its messages, or raise its quota."},
	ReachQueueTimeout: {"Messages ran out of time before they reached their queue",
		`Look for a backlog or for clocks that disagree, or raise TimeToReachQueue. Windows reads "infinite" as four days.`},
	ArrivalUnconfirmed: {"The receiver took messages but did not confirm that they reached their queue",
		`Windows keeps silent about a missing queue and denied access. Check the name, with its private$\, ` +
			"and grant Send Message to ANONYMOUS LOGON."},
	ReplyHostUnreachable: {"Requests flow, but nothing comes back to the host they name",
		"Name the admin and response queues by an address, or by a full DNS name that the receiver can resolve."},
	DeliveredUnread: {"Messages were delivered, but no application has read them",
		"The sender counts them as unprocessed until one does. Check that the receiving application runs and reads this queue."},
	WeakSignatureHash: {"Messages are signed with a weak hash",
		"Current Windows refuses such signatures by default. Sign with SHA-512."},
	WCFDefaultSecurity: {"WCF messages are signed with a certificate",
		`That is netMsmqBinding's default, and it works only within a domain. Outside one, set the binding's security mode to "None".`},
	UnreadableBody: {"A body or its headers cannot be read as what they claim to be",
		"Have the sender use the formatter that the receiver expects, and set the body type to match."},
}
