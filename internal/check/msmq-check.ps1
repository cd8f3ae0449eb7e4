<#
.SYNOPSIS
Prepares this Windows host for "msmq check", or sends test messages back from it.

.DESCRIPTION
THIS SCRIPT HAS NOT BEEN RUN ON WINDOWS. It was written from Microsoft's documentation, so read it first.
It needs Windows PowerShell 5.1 (PowerShell 7 lacks System.Messaging), run as an administrator:
powershell -ExecutionPolicy Bypass -File msmq-check.ps1

With no parameters it creates private$\msmq-check and the transactional private$\msmq-check-tx, and lets
anyone send to those two. It changes nothing else.

.PARAMETER SendTo
Sends an express, a recoverable and a transactional message to the host with this name or address, which runs:
msmq serve --listen ADDRESS:1801 --allow THIS_HOST --queue msmq-check --tx-queue msmq-check-tx

.PARAMETER Remove
Deletes the two queues.
#>

#Requires -Version 5.1 -PSEdition Desktop -RunAsAdministrator
# CmdletBinding refuses a mistyped flag, which would otherwise be ignored and have the queues created.
[CmdletBinding(DefaultParameterSetName = 'Prepare')]
param(
    [Parameter(ParameterSetName = 'Send', Mandatory)] [string]$SendTo,
    [Parameter(ParameterSetName = 'Remove')] [switch]$Remove
)

$ErrorActionPreference = 'Stop'
if (-not (Get-Service MSMQ -ErrorAction SilentlyContinue | Where-Object Status -eq Running)) {
    throw 'Message Queuing is not running. To install it: Enable-WindowsOptionalFeature -Online -FeatureName MSMQ-Server -All'
}
Add-Type -AssemblyName System.Messaging

if ($SendTo) {
    $kind = [Uri]::CheckHostName($SendTo)
    if ($kind -eq 'Unknown') { throw "-SendTo takes a host's name or address, with no port and no queue, not '$SendTo'." }
    $protocol = if ($kind -in 'IPv4', 'IPv6') { 'TCP' } else { 'OS' }
    foreach ($mode in 'express', 'recoverable', 'transactional') {
        $name, $transaction = if ($mode -eq 'transactional') { 'msmq-check-tx', 'Single' } else { 'msmq-check', 'None' }
        $queue = [System.Messaging.MessageQueue]::new(('FormatName:DIRECT={0}:{1}\private$\{2}' -f $protocol, $SendTo, $name))
        $message = [System.Messaging.Message]::new("A probe from $env:COMPUTERNAME. It can be deleted.")
        $message.Label = "msmq check probe: $mode from Windows"
        $message.Recoverable = $mode -ne 'express'
        $message.TimeToReachQueue = New-TimeSpan -Minutes 10
        $queue.Send($message, [System.Messaging.MessageQueueTransactionType]$transaction)
        "Queued the $mode probe. To see it there: msmq recv $name"
    }
    return
}

foreach ($name in 'msmq-check', 'msmq-check-tx') {
    $path = '.\private$\' + $name
    $exists = [System.Messaging.MessageQueue]::Exists($path)
    if ($Remove) {
        if ($exists) { [System.Messaging.MessageQueue]::Delete($path) }
        continue
    }
    if (-not $exists) { $null = [System.Messaging.MessageQueue]::Create($path, $name.EndsWith('-tx')) }
    $queue = [System.Messaging.MessageQueue]::new($path)
    # ANONYMOUS LOGON and Everyone, by SID because their names are translated.
    foreach ($sid in 'S-1-5-7', 'S-1-1-0') {
        $account = [Security.Principal.SecurityIdentifier]::new($sid).Translate([Security.Principal.NTAccount]).Value
        $queue.SetPermissions($account, [System.Messaging.MessageQueueAccessRights]::WriteMessage)
    }
    'On the other host, run: msmq check ''DIRECT=OS:{0}\private$\{1}''' -f $env:COMPUTERNAME, $name
}
