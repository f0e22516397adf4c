BEGIN TRANSACTION;
CREATE TABLE agents (
	id TEXT NOT NULL, 
	name TEXT NOT NULL, 
	life TEXT NOT NULL, 
	extra TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "agents" VALUES('1f116e1ffaa74ffc552362f93e63bf07','agent-1','e01430db5bca5d28.c7725f724290dce85e029be130c79bc9','{"version":"0.1.0","slots":32,"queues":["default"],"draining":true,"labels":{"os":"linux","role":"web","name":"agent-1"},"capabilities":["apps","bucket","dataset_queries","env_files","may_start","ok_exit_codes","restart","shell","ship"],"heard_at":1799096696289313}');
CREATE TABLE arrivals (
	round INTEGER NOT NULL, 
	task TEXT NOT NULL, 
	"trigger" TEXT NOT NULL, 
	member TEXT NOT NULL, 
	live INTEGER NOT NULL, 
	newest_run INTEGER NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (round, task, "trigger", member)
);
INSERT INTO "arrivals" VALUES(1,'','','first',0,2,'{"member":"first","happened":true,"at":1799096694545585,"made_at":1799096694546234,"due_at":1799096694541450,"details":{},"run_id":1,"chains":[1],"rounds":[1],"place":"dropped"}');
INSERT INTO "arrivals" VALUES(1,'joined','all','after:first',1,2,'{"member":"after:first","happened":true,"at":1799096694545585,"made_at":1799096694546234,"due_at":1799096694541450,"details":{"starters":["admin"],"first":"first"},"run_id":1,"chains":[1],"rounds":[1],"place":"held"}');
INSERT INTO "arrivals" VALUES(4611686018427387905,'sales/paired','all','event:a',1,9,'{"member":"event:a","happened":true,"at":1799096696244653,"made_at":1799096696244653,"due_at":1799096696244653,"details":{"params":{"REGION":"eu"}},"value":"eu","place":"held"}');
CREATE TABLE attachments (
	run_id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	data BLOB NOT NULL, 
	PRIMARY KEY (run_id, name)
);
INSERT INTO "attachments" VALUES(6,'items',X'5B2231222C2232225D');
INSERT INTO "attachments" VALUES(6,'done',X'7B2230223A2231227D');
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
INSERT INTO "attempts" VALUES(2,1,576593717843644801,5,'exited with code 3','agent-1',1799096694549780,1799096694552853,'');
CREATE TABLE audit (
	id INTEGER NOT NULL, 
	at INTEGER NOT NULL, 
	user TEXT NOT NULL, 
	project TEXT NOT NULL, 
	action TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "audit" VALUES(1,1799096694484710,'admin','default','set secret','key');
INSERT INTO "audit" VALUES(2,1799096694487118,'admin','','set user','ada: operator in default, sees shop [''north'']');
INSERT INTO "audit" VALUES(3,1799096694534470,'admin','default','apply','added secret task/joined/all/event, added calendar office, added queue later, added connection shop, added dataset orders, added trigger counted, added task first, added task broken, added task joined, added task watched, added task monthly');
INSERT INTO "audit" VALUES(4,1799096694541450,'admin','default','run','first as run 1');
INSERT INTO "audit" VALUES(5,1799096694549780,'admin','default','run','broken as run 2');
INSERT INTO "audit" VALUES(6,1799096695560748,'admin','default','submit','run 3');
INSERT INTO "audit" VALUES(7,1799096695562762,'admin','default','submit','run 4');
INSERT INTO "audit" VALUES(8,1799096695564289,'admin','default','pause','queue later');
INSERT INTO "audit" VALUES(9,1799096695767559,'admin','default','disable','monthly');
INSERT INTO "audit" VALUES(10,1799096695774736,'admin','','create token','7a837f5aa7be for user ada');
INSERT INTO "audit" VALUES(11,1799096695980011,'admin','sales','apply','added limit quota, added task first, added task split, added task total, added task paired, added task limited, added task signed [one]');
INSERT INTO "audit" VALUES(12,1799096696200891,'admin','sales','apply','changed task total (ship) [two]');
INSERT INTO "audit" VALUES(13,1799096696224593,'admin','sales','run','first as run 5');
INSERT INTO "audit" VALUES(14,1799096696244653,'admin','sales','fire','a');
INSERT INTO "audit" VALUES(15,1799096696246299,'admin','sales','run','limited as run 9');
INSERT INTO "audit" VALUES(16,1799096696251085,'admin','sales','run','signed as run 10');
INSERT INTO "audit" VALUES(17,1799096696252357,'admin','sales','run','signed as run 11');
INSERT INTO "audit" VALUES(18,1799096696253601,'admin','sales','approve','run 10');
INSERT INTO "audit" VALUES(19,1799096696258179,'admin','','create token','1f160b370fa8 for user ada, for 1 s');
INSERT INTO "audit" VALUES(20,1799096696260770,'admin','','create token','2603dc58967d for user ada, for 3650 d');
CREATE TABLE call_keys (
	"key" TEXT NOT NULL, 
	created_at INTEGER NOT NULL, 
	answer TEXT NOT NULL, 
	PRIMARY KEY ("key")
);
INSERT INTO "call_keys" VALUES('18f7ace962ad1f3df500db20646a579b
run default first',1799096694541450,'1');
INSERT INTO "call_keys" VALUES('18f7ace9632f57c7a8a4769d06d6daf5
run default broken',1799096694549780,'2');
INSERT INTO "call_keys" VALUES('18f7ace99f699215f8c7eee0beb24fe0
submit default',1799096695560748,'3');
INSERT INTO "call_keys" VALUES('18f7ace99f8ad7513aabecc26c6ea9a8
submit default',1799096695562762,'4');
INSERT INTO "call_keys" VALUES('18f7ace9c6fd9dd72e397c810f12eb71
run sales first',1799096696224593,'5');
INSERT INTO "call_keys" VALUES('18f7ace9c8332b0264ed4401fecec3ef
fire a [''sales'']',1799096696244653,'{"runs": [], "no_runs": [{"task": "paired", "reason": "its `all` still waited for the event b", "refused": false, "no_room": false}]}');
INSERT INTO "call_keys" VALUES('18f7ace9c84f68de02afc4d2fbd519bd
run sales limited',1799096696246299,'9');
INSERT INTO "call_keys" VALUES('18f7ace9c897df735acf02c63b0a965b
run sales signed',1799096696251085,'10');
INSERT INTO "call_keys" VALUES('18f7ace9c8aceb8be9817bf166e62a42
run sales signed',1799096696252357,'11');
CREATE TABLE chain_notes (
	chain_id INTEGER NOT NULL, 
	task TEXT NOT NULL, 
	"trigger" TEXT NOT NULL, 
	run_id INTEGER NOT NULL, 
	refused INTEGER NOT NULL, 
	reason TEXT NOT NULL, 
	PRIMARY KEY (chain_id, task, "trigger")
);
CREATE TABLE commits (
	id INTEGER NOT NULL, 
	term INTEGER NOT NULL, 
	sequence INTEGER NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "commits" VALUES(1,1,38);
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
INSERT INTO "decisions" VALUES(1,'joined','all','partial','its `all` still waited for the event go',1,1799096694546234,1799096694546234,'default');
INSERT INTO "decisions" VALUES(2,'monthly','','off','the task was disabled by admin',1,1799096695767559,1799096695767559,'default');
INSERT INTO "decisions" VALUES(3,'sales/paired','all','partial','its `all` still waited for the event b',1,1799096696244653,1799096696244653,'sales');
CREATE TABLE definitions (
	kind TEXT NOT NULL, 
	name TEXT NOT NULL, 
	project TEXT NOT NULL, 
	version INTEGER NOT NULL, 
	applied_by TEXT NOT NULL, 
	owner TEXT NOT NULL, 
	suspended INTEGER NOT NULL, 
	body BLOB NOT NULL, 
	source TEXT NOT NULL, 
	edited INTEGER NOT NULL, 
	PRIMARY KEY (kind, name)
);
INSERT INTO "definitions" VALUES('calendar','office','default',1,'admin','',0,X'0A066F666669636512024445320708EE0F10051802','',0);
INSERT INTO "definitions" VALUES('queue','later','default',1,'admin','',0,X'0A056C617465721202080222046A6F6273','',0);
INSERT INTO "definitions" VALUES('connection','shop','default',1,'admin','',0,X'0A0473686F70121173716C6974653A2F2F2F73686F702E6462','',0);
INSERT INTO "definitions" VALUES('dataset','orders','default',1,'admin','',0,X'0A066F7264657273120473686F701A066F72646572732A026964520D4575726F70652F4265726C696E','',0);
INSERT INTO "definitions" VALUES('trigger','counted','default',1,'admin','',0,X'0A07636F756E7465644A221A0B0A0963617420636F756E749203020801B2030D4575726F70652F4265726C696E','',0);
INSERT INTO "definitions" VALUES('task','first','default',1,'admin','',0,X'0A05666972737412280A266563686F202224574F5244223B206563686F2037203E2022244F4E4355455F524553554C5422720D0A04574F5244120568656C6C6FCA010D4575726F70652F4265726C696E','',0);
INSERT INTO "definitions" VALUES('task','broken','default',1,'admin','',0,X'0A0662726F6B656E12080A066578697420338001018A01020801CA010D4575726F70652F4265726C696E','',0);
INSERT INTO "definitions" VALUES('task','joined','default',1,'admin','',0,X'0A066A6F696E656412310A2F746573742022244B455922203D20687573682D68757368202626206361742022244F4E4355455F5041594C4F414422620C0A034B4559120512036B6579A201056669727374CA010D4575726F70652F4265726C696ED20134422A0A072A0566697273740A1F3A1D0A02676F121712157461736B2F6A6F696E65642F616C6C2F6576656E745A06088090FBD309','',0);
INSERT INTO "definitions" VALUES('task','watched','default',1,'admin','',0,X'0A0777617463686564122B0A296563686F2022244F4E4355455F50524556494F55535F56414C554520244F4E4355455F56414C554522CA010D4575726F70652F4265726C696ED201095207636F756E746564','',0);
INSERT INTO "definitions" VALUES('task','monthly','default',1,'admin','',0,X'0A076D6F6E74686C792A1B0A066F72646572732A110A05737461746512080A06636C6F736564CA010D4575726F70652F4265726C696ED2011D221B4A0208126A0C0A0AFFFFFFFFFFFFFFFFFF018201066F6666696365','',0);
INSERT INTO "definitions" VALUES('limit','sales/quota','sales',1,'admin','',0,X'0A0571756F74611A0A08011206088086B096012208435553544F4D4552','sales.yaml',0);
INSERT INTO "definitions" VALUES('task','sales/first','sales',1,'admin','',0,X'0A056669727374121F0A1D6563686F205B312C20325D203E2022244F4E4355455F524553554C5422','sales.yaml',0);
INSERT INTO "definitions" VALUES('task','sales/split','sales',1,'admin','',0,X'0A0573706C697412420A407465737420244954454D203D2031207C7C2074657374202D65206D656E646564202626206563686F20244954454D203E2022244F4E4355455F524553554C5422D201072A05666972737482020712056669727374','sales.yaml',0);
INSERT INTO "definitions" VALUES('task','sales/total','sales',2,'admin','',0,X'0A05746F74616C120C0A0A2E2F746F74616C2E7368D201072A0573706C6974EA010E0A055041525453120573706C6974FA0100D2020D0A04726F6C6512050A037765629A0342124034363038653136616434366132336563316663386336343234333637663534393833386466313262393632353533383163333338353631633462356464336331','sales.yaml',0);
INSERT INTO "definitions" VALUES('task','sales/paired','sales',1,'admin','',0,X'0A06706169726564120E0A0C6563686F2024524547494F4E720A0A06524547494F4E1200D20120420E0A053A030A01610A053A030A01625A06088090FBD3097206524547494F4E','sales.yaml',0);
INSERT INTO "definitions" VALUES('task','sales/limited','sales',1,'admin','',0,X'0A076C696D6974656412060A0474727565980103C2020571756F74619203120A08435553544F4D45521206120178120179','sales.yaml',0);
INSERT INTO "definitions" VALUES('task','sales/signed','sales',1,'admin','',0,X'0A067369676E656412060A0474727565FA0100','sales.yaml',0);
CREATE TABLE joined_runs (
	run_id INTEGER NOT NULL, 
	chain_id INTEGER NOT NULL, 
	PRIMARY KEY (run_id, chain_id)
);
CREATE TABLE journal (
	number INTEGER NOT NULL, 
	body BLOB NOT NULL, 
	PRIMARY KEY (number)
);
CREATE TABLE leadership (
	id INTEGER NOT NULL, 
	term INTEGER NOT NULL, 
	lease_ends_at INTEGER NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "leadership" VALUES(1,0,0);
CREATE TABLE limit_starts (
	name TEXT NOT NULL, 
	value TEXT NOT NULL, 
	at INTEGER NOT NULL, 
	count INTEGER NOT NULL, 
	PRIMARY KEY (name, value, at)
);
INSERT INTO "limit_starts" VALUES('sales/quota','x',1799096696246299,1);
CREATE TABLE notices (
	id INTEGER NOT NULL, 
	created_at INTEGER NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE oncue_version (version_num VARCHAR(32) NOT NULL PRIMARY KEY);
INSERT INTO "oncue_version" VALUES('0002');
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
	until INTEGER NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "queue_states" VALUES('later',2,0);
CREATE TABLE revisions (
	task TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	at INTEGER NOT NULL, 
	project TEXT NOT NULL, 
	action TEXT NOT NULL, 
	user TEXT NOT NULL, 
	label TEXT NOT NULL, 
	body BLOB NOT NULL, 
	PRIMARY KEY (task, number)
);
INSERT INTO "revisions" VALUES('first',1,1799096694534470,'default','added','admin','',X'0A05666972737412280A266563686F202224574F5244223B206563686F2037203E2022244F4E4355455F524553554C5422720D0A04574F5244120568656C6C6FCA010D4575726F70652F4265726C696E');
INSERT INTO "revisions" VALUES('broken',1,1799096694534470,'default','added','admin','',X'0A0662726F6B656E12080A066578697420338001018A01020801CA010D4575726F70652F4265726C696E');
INSERT INTO "revisions" VALUES('joined',1,1799096694534470,'default','added','admin','',X'0A066A6F696E656412310A2F746573742022244B455922203D20687573682D68757368202626206361742022244F4E4355455F5041594C4F414422620C0A034B4559120512036B6579A201056669727374CA010D4575726F70652F4265726C696ED20134422A0A072A0566697273740A1F3A1D0A02676F121712157461736B2F6A6F696E65642F616C6C2F6576656E745A06088090FBD309');
INSERT INTO "revisions" VALUES('watched',1,1799096694534470,'default','added','admin','',X'0A0777617463686564122B0A296563686F2022244F4E4355455F50524556494F55535F56414C554520244F4E4355455F56414C554522CA010D4575726F70652F4265726C696ED201095207636F756E746564');
INSERT INTO "revisions" VALUES('monthly',1,1799096694534470,'default','added','admin','',X'0A076D6F6E74686C792A1B0A066F72646572732A110A05737461746512080A06636C6F736564CA010D4575726F70652F4265726C696ED2011D221B4A0208126A0C0A0AFFFFFFFFFFFFFFFFFF018201066F6666696365');
INSERT INTO "revisions" VALUES('sales/first',1,1799096695980011,'sales','added','admin','one',X'0A056669727374121F0A1D6563686F205B312C20325D203E2022244F4E4355455F524553554C5422');
INSERT INTO "revisions" VALUES('sales/split',1,1799096695980011,'sales','added','admin','one',X'0A0573706C697412420A407465737420244954454D203D2031207C7C2074657374202D65206D656E646564202626206563686F20244954454D203E2022244F4E4355455F524553554C5422D201072A05666972737482020712056669727374');
INSERT INTO "revisions" VALUES('sales/total',1,1799096695980011,'sales','added','admin','one',X'0A05746F74616C120C0A0A2E2F746F74616C2E7368D201072A0573706C6974EA010E0A055041525453120573706C6974FA0100D2020D0A04726F6C6512050A037765629A0342124065303632386637623831616338663661373763646335353164386663613066633733646432306438643638633165356362663263366333343138653030623036');
INSERT INTO "revisions" VALUES('sales/paired',1,1799096695980011,'sales','added','admin','one',X'0A06706169726564120E0A0C6563686F2024524547494F4E720A0A06524547494F4E1200D20120420E0A053A030A01610A053A030A01625A06088090FBD3097206524547494F4E');
INSERT INTO "revisions" VALUES('sales/limited',1,1799096695980011,'sales','added','admin','one',X'0A076C696D6974656412060A0474727565980103C2020571756F74619203120A08435553544F4D45521206120178120179');
INSERT INTO "revisions" VALUES('sales/signed',1,1799096695980011,'sales','added','admin','one',X'0A067369676E656412060A0474727565FA0100');
INSERT INTO "revisions" VALUES('sales/total',2,1799096696200891,'sales','changed','admin','two',X'0A05746F74616C120C0A0A2E2F746F74616C2E7368D201072A0573706C6974EA010E0A055041525453120573706C6974FA0100D2020D0A04726F6C6512050A037765629A0342124034363038653136616434366132336563316663386336343234333637663534393833386466313262393632353533383163333338353631633462356464336331');
CREATE TABLE run_params (
	run_id INTEGER NOT NULL, 
	digest INTEGER NOT NULL, 
	PRIMARY KEY (run_id, digest)
);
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
	cpu_micros INTEGER NOT NULL, 
	peak_memory INTEGER NOT NULL, 
	revision INTEGER NOT NULL, 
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
	chain_id INTEGER NOT NULL, 
	part_of INTEGER NOT NULL, 
	retried_by INTEGER NOT NULL, 
	dismissed_by TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "runs" VALUES(1,3,1,'1f116e1ffaa74ffc552362f93e63bf07','agent-1',7025285379534803924,1799096694541450,1799096694545585,0,'','7',739,19005440,1,5,0,1799096694541450,'{"starters":["admin"],"params":{"WORD":"saved"}}','first','first','default','default','manual','admin',1799096694541450,'',0,0,0,'');
INSERT INTO "runs" VALUES(2,5,2,'1f116e1ffaa74ffc552362f93e63bf07','agent-1',7422164092433233508,1799096695554107,1799096695557732,3,'exited with code 3','',699,19005440,1,5,1799096695553018,1799096694549780,'','broken','broken','default','default','manual','admin',1799096694549780,'',0,0,0,'');
INSERT INTO "runs" VALUES(3,4,0,'','',0,0,0,-1,'','',0,0,0,2,0,1799096695560748,'{"title":"Kept"}','','Run of echo','default','default','submit','admin',1799096695560748,'EgsKCWVjaG8gaGVsZA==',0,0,0,'');
INSERT INTO "runs" VALUES(4,1,0,'','',0,0,0,-1,'','',0,0,0,5,32472144000000000,32472144000000000,'','','Run of s.sh','default','later','submit','admin',1799096695562762,'GgRzLnNoMgUKA2EgYkoFbGF0ZXI=',0,0,0,'');
INSERT INTO "runs" VALUES(5,3,1,'1f116e1ffaa74ffc552362f93e63bf07','agent-1',3973564900971390964,1799096696224593,1799096696229808,0,'','[1,2]',874,19005440,1,5,0,1799096696224593,'{"starters":["admin"]}','sales/first','first','sales','default','manual','admin',1799096696224593,'',0,0,0,'');
INSERT INTO "runs" VALUES(6,5,1,'','',0,1799096696230201,1799096696239166,-1,'1 of 2 parts did not complete: 2','',0,0,1,5,0,1799096696224593,'{"starters":["admin"],"first":"sales/first","parent":5,"parts":{"total":2,"variable":"ITEM","at_once":0,"stop_after":0,"completed":1,"failed":1,"cancelled":0}}','sales/split','split','sales','default','after','admin',1799096696230201,'',5,0,0,'');
INSERT INTO "runs" VALUES(7,3,1,'1f116e1ffaa74ffc552362f93e63bf07','agent-1',864041509611031300,1799096696230201,1799096696238850,0,'','1',823,19005440,1,5,0,1799096696224593,'{"part":0,"params":{"ITEM":"1"}}','sales/split','1','sales','default','after','admin',1799096696230201,'',5,6,0,'');
INSERT INTO "runs" VALUES(8,5,1,'1f116e1ffaa74ffc552362f93e63bf07','agent-1',864041509611031307,1799096696230201,1799096696238877,1,'exited with code 1','',616,19005440,1,5,0,1799096696224593,'{"part":1,"params":{"ITEM":"2"},"lease":86400000000}','sales/split','2','sales','default','after','admin',1799096696230201,'',5,6,0,'');
INSERT INTO "runs" VALUES(9,3,1,'1f116e1ffaa74ffc552362f93e63bf07','agent-1',774064653477365321,1799096696246299,1799096696249203,0,'','',692,19005440,1,5,0,1799096696246299,'{"params":{"CUSTOMER":"x"}}','sales/limited','limited','sales','default','manual','admin',1799096696246299,'',0,0,0,'');
INSERT INTO "runs" VALUES(10,3,1,'1f116e1ffaa74ffc552362f93e63bf07','agent-1',7857167599229791728,1799096696253601,1799096696256508,0,'','',758,19005440,1,5,0,1799096696251085,'{"starters":["admin"],"approval":{"by":"admin","at":1799096696253601,"comment":"Seen","rejected":false}}','sales/signed','signed','sales','default','manual','admin',1799096696251085,'',0,0,0,'');
INSERT INTO "runs" VALUES(11,4,0,'','',0,0,0,-1,'','',0,0,0,5,0,1799096696252357,'{"starters":["admin"],"approval":{}}','sales/signed','signed','sales','default','manual','admin',1799096696252357,'',0,0,0,'');
CREATE TABLE secrets (
	project TEXT NOT NULL, 
	name TEXT NOT NULL, 
	set_at INTEGER NOT NULL, 
	sealed BLOB NOT NULL, 
	PRIMARY KEY (project, name)
);
INSERT INTO "secrets" VALUES('default','key',1799096694484710,X'87ACF0424117F2269CE3C32B1008EF40730048E726F89756045A6904B3BB36B11ED51A55CF');
INSERT INTO "secrets" VALUES('default','task/joined/all/event',1799096694534470,X'A6677F88B0546E4316A798CC31F6EFDF2836FEFB9BAC5BA84E9EC4841DC6B3F20F96BA32001DE0');
CREATE TABLE settings (
	name TEXT NOT NULL, 
	value TEXT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "settings" VALUES('key_check','0f193e34f129de119b6e1dfa73323d64800ab092245eefed8d43c83d2efa0471');
INSERT INTO "settings" VALUES('authority','V+UkEA2mzsBcsP9w5s5Sj5mMZtkek+tMGuE8GNkFsj13LzNacVrOj+COrKhGN17SRqGIFf4DKF1w0X/an37NQX0JzjaCFyReI0+hKpUDn/xE1DJ5CuLsnqYsJ9RrFJ2aC0oTqdOadk2Mpl0ErlPG9Gjow6c9fKXLeTYLtblopR7dJjWyMRZRs01hq4uwlw3cXLtHvNE+4C1uI41qFUMtUWebIIG9fZG3hYzzPIIr8NWcwHQq0mnIgKvdErQSxyeL78r48YWBpdEEGr+ql/BLln6jXKMPWyOfHwACqoGrhcwgPtgy68ldhehivd3vCaOzjO5dgz3b2iKy7IHwwSmPJbryh4UFLLLUZUpB3pktovMH10kgUwI/PYjoH4Q/kL0lJB1+lHIo0MZF7KSnHb4IJBI/orHsrDWGnDr3bLvNRNIsfN09ZLyJUayZK/C1caaeRKpMwHJjJRBUeEGRYvEOzSsL69fxELKOR6GirtLspPjeGIyvmf7PkPfIPvKKRt2GIqrwtP/8kc+5JYrXlDh3bF4OPPy40QqzcfC9P/RRQsCJhbOr1oYmmFldaOA3qEtXQ+C0iU+bot0aVIv7SRwAG6iRNv0hO/d7C+2nFFXG+dtWM4ZFi6clSTzrXJRGC/h9KYlM+D7O3gTGUncBHouphRodrLKm4nSmcFLmS0xao3h09Maa9nq5Fm1mJ+91Nez+rgAlHmMhDA9TlZra7abZ4EUX9EECLQJswBx1MXdS5wbOlgZQ2GI1iCETiBJaYsUEqput1ifmPFY6PW792QbzEW42mQjdTFjDqkmYPyEGArAi6ZfcjYcoSROQjm6w2WW0wKHmVmU6ZGdkinpcq0uffJmQGl4qU4et71soDTbbh7GVg48Gq2i4WABJ/pYbew8gWqXpLYLlAWxU+01eOjlqbwvsUi5+KwVoz7D6KyzKNTPI4lvS1L/cuqu78LVGkg/oiH1AUOMRSbZpDN3VnBz/CADmhk66m0aMUIwZNZZoWKpIDNXDFIlREkpMYZRQx4QgKeEZ7NMxxiCSLWgXhR8pFxGvcIhbdkx2+nnVlrPCKcP5SP2qF+8An7eocI2du1N2HK1v4l8c7QHVMiUCxEocRN4clfI8GbU4R73lCWwcNoMrI2XyjN1zRNSYC0672kUGu4fmwG16cfR9Cao7MUAGLZMSeLGiR7HSlmYshII3d0Jy2Fw7675ntPi7h2b3shnRuA==');
INSERT INTO "settings" VALUES('admin_token_id','7a9aa22d2674');
INSERT INTO "settings" VALUES('timezone','UTC');
INSERT INTO "settings" VALUES('next_id:audit','21');
INSERT INTO "settings" VALUES('next_id:runs','12');
INSERT INTO "settings" VALUES('next_id:decisions','4');
INSERT INTO "settings" VALUES('next_id:watch_views','2');
INSERT INTO "settings" VALUES('next_id:arrivals','2');
CREATE TABLE shipped (
	project TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	position INTEGER NOT NULL, 
	data BLOB NOT NULL, 
	PRIMARY KEY (project, digest, position)
);
INSERT INTO "shipped" VALUES('sales','e73072184a5ec899a114474a1760db511b4498635df6534bb943036716e1822d',0,X'23212F62696E2F73680A6563686F206F6E652022245041525453220A');
INSERT INTO "shipped" VALUES('sales','e0628f7b81ac8f6a77cdc551d8fca0fc73dd20d8d68c1e5cbf2c6c3418e00b06',0,X'0A500A08746F74616C2E7368124065373330373231383461356563383939613131343437346131373630646235313162343439383633356466363533346262393433303336373136653138323264181C2001');
INSERT INTO "shipped" VALUES('sales','e0cb1f2cc3de8d363beb0b6fb4f17c9cc9c4019df1566800e48df39f0b33a48f',0,X'23212F62696E2F73680A6563686F2074776F2022245041525453220A');
INSERT INTO "shipped" VALUES('sales','4608e16ad46a23ec1fc8c6424367f549838df12b96255381c338561c4b5dd3c1',0,X'0A500A08746F74616C2E7368124065306362316632636333646538643336336265623062366662346631376339636339633430313964663135363638303065343864663339663062333361343866181C2001');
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
	latest_due INTEGER NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "task_states" VALUES('first',1,1799096694534470,3,1,1799096694545585,1799096694545585,'{"longest_run":60000000}',0);
INSERT INTO "task_states" VALUES('broken',1,1799096694534470,5,2,1799096695557732,0,'',0);
INSERT INTO "task_states" VALUES('joined',1,1799096694534470,0,0,0,0,'',0);
INSERT INTO "task_states" VALUES('watched',1,1799096694534470,0,0,0,0,'',0);
INSERT INTO "task_states" VALUES('monthly',0,1799096695767559,0,0,0,0,'',0);
INSERT INTO "task_states" VALUES('sales/first',1,1799096695980011,3,5,1799096696229808,1799096696229808,'{"longest_run":60000000}',0);
INSERT INTO "task_states" VALUES('sales/split',1,1799096695980011,5,6,1799096696239166,0,'{"longest_run":60000000}',1799096696224593);
INSERT INTO "task_states" VALUES('sales/total',1,1799096695980011,0,0,0,0,'',0);
INSERT INTO "task_states" VALUES('sales/paired',1,1799096695980011,0,0,0,0,'',0);
INSERT INTO "task_states" VALUES('sales/limited',1,1799096695980011,3,9,1799096696249203,1799096696249203,'{"longest_run":60000000}',0);
INSERT INTO "task_states" VALUES('sales/signed',1,1799096695980011,3,10,1799096696256508,1799096696256508,'{"longest_run":60000000}',0);
CREATE TABLE tokens (
	id TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	body BLOB NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "tokens" VALUES('7a837f5aa7be','beed6e1af29d72ed0c3eef884d9287672611c452211b80eaa45daaf1dbcb0238',X'0A0C3761383337663561613762651A036164612A0C08F792F0D906108091B6F102');
INSERT INTO "tokens" VALUES('1f160b370fa8','79916004e0ef5d5083051fe7c26f85097bd223ac8a1608dea7983cb4fe76969d',X'0A0C3166313630623337306661381A036164612A0B08F892F0D90610B8FF8D7B320B08F992F0D90610B8FF8D7B');
INSERT INTO "tokens" VALUES('2603dc58967d','bb3e9823c80c2fc41ccd383f6ecb64fecc2c3dad2641a3067a4ae6eeaa150673',X'0A0C3236303364633538393637641A036164612A0B08F892F0D90610D091AC7C320B08F898A0F00710D091AC7C');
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
INSERT INTO "trigger_states" VALUES('watched','counted','watch:0d22eb6c1daae83048ecfe97',1,0,0,0,'{"level":["number",41],"views":[{"id":1,"agent":"1f116e1ffaa74ffc552362f93e63bf07","checked_at":1799096694534470}],"last_view":1,"since":1799096694534470,"change":0,"done":"41"}');
INSERT INTO "trigger_states" VALUES('joined','all','all:ee6fa345accf110e7cfd8ee5',1,0,0,0,'');
INSERT INTO "trigger_states" VALUES('joined','all/after','after:first',1,0,0,0,'');
INSERT INTO "trigger_states" VALUES('joined','all/event','event:go',1,0,0,0,'');
INSERT INTO "trigger_states" VALUES('monthly','schedule','a3c27973863bafb042818bcd',1,0,1799096694534470,0,'');
INSERT INTO "trigger_states" VALUES('sales/split','after','after:first',1,1,0,0,'');
INSERT INTO "trigger_states" VALUES('sales/total','after','after:split',1,0,0,0,'');
INSERT INTO "trigger_states" VALUES('sales/paired','all','all:3971b1631e45a5accb16cfcc',1,0,0,0,'');
INSERT INTO "trigger_states" VALUES('sales/paired','all/event','event:a',1,0,0,0,'');
INSERT INTO "trigger_states" VALUES('sales/paired','all/event-2','event:b',1,0,0,0,'');
CREATE TABLE users (
	name TEXT NOT NULL, 
	body BLOB NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "users" VALUES('ada',X'0A03616461120B0A0764656661756C7410021A0F0A0473686F7012070A056E6F727468');
CREATE TABLE watch_items (
	view_id INTEGER NOT NULL, 
	digest TEXT NOT NULL, 
	name TEXT NOT NULL, 
	version TEXT NOT NULL, 
	owed INTEGER NOT NULL, 
	PRIMARY KEY (view_id, digest)
);
CREATE INDEX revisions_deleted ON revisions (project) WHERE action = 'deleted';
CREATE INDEX runs_troubled ON runs (status, id) WHERE (status + 0 = 4 OR status + 0 = 5 OR status + 0 = 6 OR status + 0 = 7 OR status + 0 = 8);
CREATE INDEX runs_unmended ON runs (chain_id, id) WHERE (status + 0 = 5 OR status + 0 = 6 OR status + 0 = 7 OR status + 0 = 8) AND retried_by = 0 AND part_of = 0;
CREATE INDEX runs_open_failures ON runs (project, id) WHERE (status + 0 = 5 OR status + 0 = 7) AND retried_by = 0 AND part_of = 0 AND dismissed_by = '';
CREATE INDEX runs_by_queue ON runs (queue, id);
CREATE INDEX runs_unfinished ON runs (id) WHERE finished_at = 0;
CREATE INDEX runs_at_rest_by_task ON runs (task, status, id) WHERE (status + 0 = 3 OR status + 0 = 4 OR status + 0 = 5 OR status + 0 = 6 OR status + 0 = 7 OR status + 0 = 8) AND part_of + 0 = 0;
CREATE INDEX runs_at_rest_by_queue ON runs (queue, status, id) WHERE (status + 0 = 3 OR status + 0 = 4 OR status + 0 = 5 OR status + 0 = 6 OR status + 0 = 7 OR status + 0 = 8);
CREATE INDEX runs_by_task ON runs (task, id) WHERE part_of + 0 = 0;
CREATE INDEX runs_by_task_and_queue ON runs (task, queue, id) WHERE part_of + 0 = 0;
CREATE INDEX runs_by_whole ON runs (part_of, id) WHERE part_of <> 0;
CREATE INDEX runs_failed_in_backfills ON runs (id) WHERE (status + 0 = 5 OR status + 0 = 7) AND retried_by = 0 AND part_of = 0 AND dismissed_by = '' AND replace(details, '"backfill"', '') <> details;
CREATE INDEX runs_by_chain ON runs (chain_id, id) WHERE chain_id <> 0 AND part_of = 0;
CREATE INDEX runs_by_agent ON runs (agent, id) WHERE finished_at <> 0;
CREATE INDEX runs_by_project ON runs (project, id);
CREATE INDEX runs_parts_by_task ON runs (task, id) WHERE part_of + 0 <> 0;
CREATE INDEX joined_runs_by_chain ON joined_runs (chain_id, run_id);
CREATE INDEX chain_notes_refused ON chain_notes (chain_id) WHERE refused = 1;
CREATE INDEX arrivals_by_life ON arrivals (live, newest_run);
CREATE INDEX run_params_by_digest ON run_params (digest, run_id);
CREATE INDEX decisions_by_task ON decisions (task, id);
CREATE INDEX call_keys_by_age ON call_keys (created_at);
COMMIT;
