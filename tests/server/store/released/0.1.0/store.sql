BEGIN TRANSACTION;
CREATE TABLE agents (
	id TEXT NOT NULL, 
	name TEXT NOT NULL, 
	life TEXT NOT NULL, 
	extra TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "agents" VALUES('7582cbbc7176c5b267b6083bca752b57','agent-1','f41c925d7d2b77096c7aa8fbbb438c8e','{"version":"0.1.0","slots":32,"queues":["default"],"draining":true}');
CREATE TABLE attachments (
	run_id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	data BLOB NOT NULL, 
	PRIMARY KEY (run_id, name)
);
CREATE TABLE attempts (
	run_id INTEGER NOT NULL, 
	number INTEGER NOT NULL, 
	token INTEGER NOT NULL, 
	status INTEGER NOT NULL, 
	reason TEXT NOT NULL, 
	agent TEXT NOT NULL, 
	started_at INTEGER NOT NULL, 
	finished_at INTEGER NOT NULL, 
	late_report TEXT NOT NULL, 
	PRIMARY KEY (run_id, number)
);
INSERT INTO "attempts" VALUES(2,1,7230336421992436406,5,'exited with code 3','agent-1',1798898071553323,1798898071558070,'');
CREATE TABLE audit (
	id INTEGER NOT NULL, 
	at INTEGER NOT NULL, 
	user TEXT NOT NULL, 
	project TEXT NOT NULL, 
	action TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "audit" VALUES(1,1798898071328027,'admin','default','set secret','key');
INSERT INTO "audit" VALUES(2,1798898071331108,'admin','','set user','ada: operator in default, sees shop [''north'']');
INSERT INTO "audit" VALUES(3,1798898071531469,'admin','default','apply','added secret task/joined/all/event, added calendar office, added queue later, added connection shop, added dataset orders, added trigger counted, added task first, added task broken, added task joined, added task watched, added task monthly');
INSERT INTO "audit" VALUES(4,1798898071539438,'admin','default','run','first as run 1');
INSERT INTO "audit" VALUES(5,1798898071553323,'admin','default','run','broken as run 2');
INSERT INTO "audit" VALUES(6,1798898072566427,'admin','default','submit','run 3');
INSERT INTO "audit" VALUES(7,1798898072572188,'admin','default','submit','run 4');
INSERT INTO "audit" VALUES(8,1798898072576036,'admin','default','pause','queue later');
INSERT INTO "audit" VALUES(9,1798898072578938,'admin','default','disable','monthly');
INSERT INTO "audit" VALUES(10,1798898072594068,'admin','','create token','2ca444164a53 for user ada');
CREATE TABLE call_keys (
	"key" TEXT NOT NULL, 
	created_at INTEGER NOT NULL, 
	answer TEXT NOT NULL, 
	PRIMARY KEY ("key")
);
INSERT INTO "call_keys" VALUES('18f6f843dd1eca5f324165d9cb300443
run default first',1798898071539438,'1');
INSERT INTO "call_keys" VALUES('18f6f843ddf205c8909b4668ca4c7a7f
run default broken',1798898071553323,'2');
INSERT INTO "call_keys" VALUES('18f6f8441a66aa161583dc0785865113
submit default',1798898072566427,'3');
INSERT INTO "call_keys" VALUES('18f6f8441ac16351aceedb4abdae756c
submit default',1798898072572188,'4');
CREATE TABLE commits (
	id INTEGER NOT NULL, 
	term INTEGER NOT NULL, 
	sequence INTEGER NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "commits" VALUES(1,1,18);
CREATE TABLE decisions (
	id INTEGER NOT NULL, 
	task TEXT NOT NULL, 
	"trigger" TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	reason TEXT NOT NULL, 
	count INTEGER NOT NULL, 
	first_at INTEGER NOT NULL, 
	last_at INTEGER NOT NULL, 
	project TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "decisions" VALUES(1,'joined','all','partial','its `all` still waited for the event go',1,1798898071547804,1798898071547804,'default');
INSERT INTO "decisions" VALUES(2,'monthly','','off','the task was disabled by admin',1,1798898072578938,1798898072578938,'default');
CREATE TABLE definitions (
	kind TEXT NOT NULL, 
	name TEXT NOT NULL, 
	project TEXT NOT NULL, 
	version INTEGER NOT NULL, 
	applied_by TEXT NOT NULL, 
	owner TEXT NOT NULL, 
	suspended INTEGER NOT NULL, 
	body BLOB NOT NULL, 
	PRIMARY KEY (kind, name)
);
INSERT INTO "definitions" VALUES('calendar','office','default',1,'admin','',0,X'0A066F666669636512024445320708EE0F10051802');
INSERT INTO "definitions" VALUES('queue','later','default',1,'admin','',0,X'0A056C617465721202080222046A6F6273');
INSERT INTO "definitions" VALUES('connection','shop','default',1,'admin','',0,X'0A0473686F70121173716C6974653A2F2F2F73686F702E6462');
INSERT INTO "definitions" VALUES('dataset','orders','default',1,'admin','',0,X'0A066F7264657273120473686F701A066F72646572732A026964520D4575726F70652F4265726C696E');
INSERT INTO "definitions" VALUES('trigger','counted','default',1,'admin','',0,X'0A07636F756E7465644A221A0B0A0963617420636F756E749203020801B2030D4575726F70652F4265726C696E');
INSERT INTO "definitions" VALUES('task','first','default',1,'admin','',0,X'0A05666972737412280A266563686F202224574F5244223B206563686F2037203E2022244F4E4355455F524553554C5422720D0A04574F5244120568656C6C6FCA010D4575726F70652F4265726C696E');
INSERT INTO "definitions" VALUES('task','broken','default',1,'admin','',0,X'0A0662726F6B656E12080A066578697420338001018A01020801CA010D4575726F70652F4265726C696E');
INSERT INTO "definitions" VALUES('task','joined','default',1,'admin','',0,X'0A066A6F696E656412310A2F746573742022244B455922203D20687573682D68757368202626206361742022244F4E4355455F5041594C4F414422620C0A034B4559120512036B6579A201056669727374CA010D4575726F70652F4265726C696ED20134422A0A072A0566697273740A1F3A1D0A02676F121712157461736B2F6A6F696E65642F616C6C2F6576656E745A06088090FBD309');
INSERT INTO "definitions" VALUES('task','watched','default',1,'admin','',0,X'0A0777617463686564122B0A296563686F2022244F4E4355455F50524556494F55535F56414C554520244F4E4355455F56414C554522CA010D4575726F70652F4265726C696ED201095207636F756E746564');
INSERT INTO "definitions" VALUES('task','monthly','default',1,'admin','',0,X'0A076D6F6E74686C792A1B0A066F72646572732A110A05737461746512080A06636C6F736564CA010D4575726F70652F4265726C696ED2011D221B4A0208126A0C0A0AFFFFFFFFFFFFFFFFFF018201066F6666696365');
CREATE TABLE leadership (
	id INTEGER NOT NULL, 
	term INTEGER NOT NULL, 
	expires_at INTEGER NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "leadership" VALUES(1,0,0);
CREATE TABLE notices (
	id INTEGER NOT NULL, 
	created_at INTEGER NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE oncue_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT oncue_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "oncue_version" VALUES('0001');
CREATE TABLE output (
	run_id INTEGER NOT NULL, 
	attempt INTEGER NOT NULL, 
	position INTEGER NOT NULL, 
	data BLOB NOT NULL, 
	PRIMARY KEY (run_id, attempt, position)
);
INSERT INTO "output" VALUES(1,1,0,X'73617665640A');
CREATE TABLE queue_states (
	name TEXT NOT NULL, 
	state INTEGER NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "queue_states" VALUES('later',2);
CREATE TABLE runs (
	id INTEGER NOT NULL, 
	status INTEGER NOT NULL, 
	attempt INTEGER NOT NULL, 
	agent_id TEXT NOT NULL, 
	agent TEXT NOT NULL, 
	token INTEGER NOT NULL, 
	started_at INTEGER NOT NULL, 
	finished_at INTEGER NOT NULL, 
	exit_code INTEGER NOT NULL, 
	reason TEXT NOT NULL, 
	result TEXT NOT NULL, 
	priority INTEGER NOT NULL, 
	not_before INTEGER NOT NULL, 
	due_at INTEGER NOT NULL, 
	details TEXT NOT NULL, 
	task TEXT NOT NULL, 
	title TEXT NOT NULL, 
	project TEXT NOT NULL, 
	queue TEXT NOT NULL, 
	"trigger" TEXT NOT NULL, 
	run_as TEXT NOT NULL, 
	created_at INTEGER NOT NULL, 
	job TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "runs" VALUES(1,3,1,'7582cbbc7176c5b267b6083bca752b57','agent-1',8566811244718219262,1798898071539438,1798898071547771,0,'','7',5,0,1798898071539438,'{"params":{"WORD":"saved"}}','first','first','default','default','manual','admin',1798898071539438,'');
INSERT INTO "runs" VALUES(2,5,2,'7582cbbc7176c5b267b6083bca752b57','agent-1',3696557882422849350,1798898072559508,1798898072562363,3,'exited with code 3','',5,1798898072558087,1798898071553323,'','broken','broken','default','default','manual','admin',1798898071553323,'');
INSERT INTO "runs" VALUES(3,4,0,'','',0,0,0,-1,'','',2,0,1798898072566427,'{"title":"Kept"}','','Run of echo','default','default','submit','admin',1798898072566427,'EgsKCWVjaG8gaGVsZA==');
INSERT INTO "runs" VALUES(4,1,0,'','',0,0,0,-1,'','',5,32472144000000000,32472144000000000,'','','Run of s.sh','default','later','submit','admin',1798898072572188,'GgRzLnNoMgUKA2EgYkoFbGF0ZXI=');
CREATE TABLE secrets (
	project TEXT NOT NULL, 
	name TEXT NOT NULL, 
	set_at INTEGER NOT NULL, 
	sealed BLOB NOT NULL, 
	PRIMARY KEY (project, name)
);
INSERT INTO "secrets" VALUES('default','key',1798898071328027,X'D9AC105277C32AFB18C0E2DDFBEFE541D47675738E5AC8657C4F861C6CC3C88E6D4A260B4C');
INSERT INTO "secrets" VALUES('default','task/joined/all/event',1798898071531469,X'AD779169E364E37C7976C6D3C3B6AA72A04CFDF954A177D04311405DA47D37BF3EF3669D3AE083');
CREATE TABLE settings (
	name TEXT NOT NULL, 
	value TEXT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "settings" VALUES('key_check','88519745fdf0b3a3576009a5c2679d243b25c4254b3e4d213190e517641244a9');
INSERT INTO "settings" VALUES('authority','KCbxfvmX/SrZM2f8R9uwWpTJ+0dxdpx4er3BZXFA4UlGAN/ip1ChcWqeceH/dYgUGKYZQRO/6/5Bs6u6/C80TWD/Tj1gOHXjyCyvjkjvomfETkj1qQNzlIRPBwUD1dBrOc6E5iGgVUm6Es8XAlJ0tPkWAOaGl2yhtBGwb5w8LoPQeBmJoNoQGjHYVJM2lYTTNNQ9Hwv+ygGyiu3oUgd+54zNLb8Lkq/OI+HalLJxW8H4hOmyVsWVig/7cv1CtpUxtVVENIqcdyqeI+ESf0IIGI5Hk6fzM/wnwM6AVv88UZevzxRlBfRGKO7EgJTdb6dOo4RRynV1DQhg2pAUUd5eH/uxZ/xnktCnVUtiJ8hlpbCD8V3jRpUGYR3v+Dfh7LRpHApScrBT+xqC6OSo1HgKWoh6BdVGb2qjHezDAdTwxVUjrrjAMssQKhcuYObRXLFbvgkWtTvMw5dGaj5xbGdPhnJAG1Kwi+EDFPDpdA4svFyOvQLyrA881n39sYBdxMtcgfvf9sLePFQiRgFCkBpcliktDy/TH1T/gNPIaPYTgZ/t4wKB3K5GAyPWv1ZNQIbxypeSFesKTaoRAdyK6FwYVc+dyALNcp/8O0l3NuH+viILvwx4Lbrsw+yO9qf/Dif/Tw6UyXlq+IzSry6CphLBKUFPMlPQUPs510ZcpZELJsk7Drgs83hJKNGWSSLJ9vTImpdYf+7zVJfGmt1RZAqbdxf+jY3LzOJv8sAmhbiZXNNuHRUKANPYWrDCvhVkU4mTt0Yf3GaGHTgzz5EdoAS6duSmIK0aTvRuiR2jEveVYONkhLA/g2avFO0hLd+pdGV8t1VbTgpoz7tVqjo4uVk5YPSFKh64yrJrTGOcYBSQr3AwAEzUpYgVugfkEIUJdWmGc5yFoj7BiZ0fRgRyBAI9Em9xueIZKHFPJvgODJpJlNDviXrLh45+D8K/XYWK890gkWGFgk1xZ+mGXFJ6ewfq4vYTcAy8pR1T+WNBHXyj2J2XBgmoLmcTNsW5vb1nGP7dI/kzlMu2222mppXIN+mN5qqnhz6nMX/QsVg4y5kd0OU92l5jk/sBZnN6lIVJmg2XdAAzDbRp60BxGrqipF3S9BdL+QvxdZ09oAsXxJ7JbDC7J9+M3OpSYM2MiFO/hliikLWdXw==');
INSERT INTO "settings" VALUES('admin_token_id','226b0f5de3a1');
INSERT INTO "settings" VALUES('timezone','UTC');
INSERT INTO "settings" VALUES('next_id:audit','11');
INSERT INTO "settings" VALUES('next_id:runs','5');
INSERT INTO "settings" VALUES('next_id:decisions','3');
CREATE TABLE sign_ins (
	id TEXT NOT NULL, 
	token_id TEXT NOT NULL, 
	expires_at INTEGER NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE task_states (
	name TEXT NOT NULL, 
	enabled INTEGER NOT NULL, 
	since INTEGER NOT NULL, 
	last_status INTEGER NOT NULL, 
	last_run_id INTEGER NOT NULL, 
	last_finished_at INTEGER NOT NULL, 
	last_success_at INTEGER NOT NULL, 
	extra TEXT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "task_states" VALUES('first',1,1798898071531469,3,1,1798898071547771,1798898071547771,'');
INSERT INTO "task_states" VALUES('broken',1,1798898071531469,5,2,1798898072562363,0,'');
INSERT INTO "task_states" VALUES('joined',1,1798898071531469,0,0,0,0,'');
INSERT INTO "task_states" VALUES('watched',1,1798898071531469,0,0,0,0,'');
INSERT INTO "task_states" VALUES('monthly',0,1798898072578938,0,0,0,0,'');
CREATE TABLE tokens (
	id TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	body BLOB NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "tokens" VALUES('2ca444164a53','2b8a08e50eb220ef0b29ed297298e8683d2135addc51ad056791b1d80cf288db',X'0A0C3263613434343136346135331A036164612A0C089883E4D90610A084A39B02');
CREATE TABLE trigger_states (
	task TEXT NOT NULL, 
	name TEXT NOT NULL, 
	identity TEXT NOT NULL, 
	enabled INTEGER NOT NULL, 
	runs INTEGER NOT NULL, 
	cursor INTEGER NOT NULL, 
	streak INTEGER NOT NULL, 
	extra TEXT NOT NULL, 
	PRIMARY KEY (task, name)
);
INSERT INTO "trigger_states" VALUES('joined','all/after','after:first',1,0,0,0,'{"mark":{"at":1798898071547804,"made_at":1798898071547804,"due_at":1798898071539438,"details":{"parent":1},"payload":""}}');
INSERT INTO "trigger_states" VALUES('joined','all/event','event:go',1,0,0,0,'');
INSERT INTO "trigger_states" VALUES('joined','all','all:ee6fa345accf110e7cfd8ee5',1,0,0,0,'');
INSERT INTO "trigger_states" VALUES('watched','counted','watch:0d22eb6c1daae83048ecfe97',1,0,0,0,'{"empty":false,"fingerprint":"","recent":[],"level":["number",41],"done_change":8589934592,"done":"41","change":8589934592,"owed":{},"agent":"7582cbbc7176c5b267b6083bca752b57"}');
INSERT INTO "trigger_states" VALUES('monthly','schedule','a3c27973863bafb042818bcd',1,0,1798898071531469,0,'');
CREATE TABLE users (
	name TEXT NOT NULL, 
	body BLOB NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "users" VALUES('ada',X'0A03616461120B0A0764656661756C7410021A0F0A0473686F7012070A056E6F727468');
CREATE INDEX runs_at_rest_by_queue ON runs (queue, status, id) WHERE status + 0 > 2;
CREATE INDEX runs_at_rest_by_task ON runs (task, status, id) WHERE status + 0 > 2;
CREATE INDEX runs_by_project ON runs (project, id);
CREATE INDEX runs_by_queue ON runs (queue, id);
CREATE INDEX runs_by_task ON runs (task, id);
CREATE INDEX runs_by_task_and_queue ON runs (task, queue, id);
CREATE INDEX runs_troubled ON runs (status, id) WHERE status + 0 > 3;
CREATE INDEX runs_unfinished ON runs (id) WHERE finished_at = 0;
CREATE INDEX decisions_by_task ON decisions (task, id);
CREATE INDEX call_keys_by_age ON call_keys (created_at);
COMMIT;
