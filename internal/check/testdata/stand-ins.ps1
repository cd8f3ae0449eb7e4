# Runs a script with stand-ins for the parts of Windows that it uses. They print what they are asked to do.
# They follow Microsoft's documentation of the signatures, and show nothing about how Windows behaves.
$ErrorActionPreference = 'Stop'
Add-Type @'
using System;
namespace System.Messaging {
    public enum MessageQueueTransactionType { None = 0, Automatic = 1, Single = 3 }
    public enum MessageQueueAccessRights { WriteMessage = 4 }
    public class Message {
        public object Body;
        public string Label;
        public bool Recoverable;
        public TimeSpan TimeToReachQueue;
        public Message(object body) { Body = body; }
    }
    public class MessageQueue {
        string path;
        public MessageQueue(string path) { this.path = path; }
        public static bool Exists(string path) { return path == Environment.GetEnvironmentVariable("EXISTING"); }
        public static void Delete(string path) { Console.WriteLine($"delete {path}"); }
        public static MessageQueue Create(string path, bool transactional) {
            Console.WriteLine($"create {path} {transactional}");
            return new MessageQueue(path);
        }
        public void SetPermissions(string user, MessageQueueAccessRights rights) { Console.WriteLine($"grant {path} {user} {rights}"); }
        public void Send(object body, string label) { throw new Exception("the wrong overload"); }
        public void Send(object body, MessageQueueTransactionType type) {
            var m = (Message)body;
            Console.WriteLine($"send {path} {m.Body.GetType().Name} {m.Recoverable} {type} {m.TimeToReachQueue}");
        }
    }
}
public class Sid {
    public string Value;
    public Sid(string value) { Value = value; }
    public Sid Translate(Type type) { return this; }
}
'@
function Get-Service { [CmdletBinding()] param($Name) [pscustomobject]@{ Status = $env:SERVICE } }
function Add-Type { param($AssemblyName) }

$faults = $null
$needs = [Management.Automation.Language.Parser]::ParseFile("$PWD/msmq-check.ps1", [ref]$null, [ref]$faults).ScriptRequirements
"$($faults.Count) syntax errors; it requires $($needs.RequiredPSEditions) $($needs.RequiredPSVersion), elevated: $($needs.IsElevationRequired)"

$text = (Get-Content -Raw msmq-check.ps1) -replace '(?m)^#Requires.*' -replace 'Security.Principal.SecurityIdentifier', 'Sid'
$script = [scriptblock]::Create($text)

function Show($title, $block) {
    "> $title"
    try { & $block } catch { 'refused' }
}
$env:COMPUTERNAME, $env:SERVICE, $env:EXISTING = 'WIN', 'Running', '.\private$\msmq-check'
Show 'one queue exists' { & $script | Write-Host }
Show 'remove' { & $script -Remove }
Show 'send to an address' { $null = & $script -SendTo 192.0.2.9 }
Show 'send to a name' { $null = & $script -SendTo near.example.com }
Show 'a mistyped flag' { & $script -Remvoe }
Show 'an empty host' { & $script -SendTo '' }
Show 'a host with a port' { & $script -SendTo 192.0.2.9:1801 }
Show 'both flags' { & $script -SendTo 192.0.2.9 -Remove }
$env:EXISTING = ''
Show 'no queue exists' { $null = & $script }
$env:SERVICE = 'Stopped'
Show 'the service is stopped' { & $script }
