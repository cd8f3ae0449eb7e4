module github.com/msmq/msmq

go 1.26.0
