BEGIN TRANSACTION;
CREATE TABLE agents (
	id TEXT NOT NULL, 
	name TEXT NOT NULL, 
	life TEXT NOT NULL, 
	extra TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "agents" VALUES('444918e3f3aa642a321d6360a636aaab','agent-1','82de7a8c5427a18a.f7df17eced302aa72832e3e8190536a9','{"version":"0.1.0","slots":32,"queues":["default"],"draining":true,"labels":{"role":"web","os":"linux","name":"agent-1"},"capabilities":["apps","bucket","dataset_queries","env_files","may_start","ok_exit_codes","restart","shell","ship"],"heard_at":1799098093487730}');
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
INSERT INTO "arrivals" VALUES(1,'','','first',0,2,'{"member":"first","happened":true,"at":1799098090766109,"made_at":1799098090766586,"due_at":1799098090743403,"details":{},"run_id":1,"chains":[1],"rounds":[1],"place":"dropped"}');
INSERT INTO "arrivals" VALUES(1,'joined','all','after:first',1,2,'{"member":"after:first","happened":true,"at":1799098090766109,"made_at":1799098090766586,"due_at":1799098090743403,"details":{"starters":["admin"],"first":"first"},"run_id":1,"chains":[1],"rounds":[1],"place":"held"}');
INSERT INTO "arrivals" VALUES(4611686018427387905,'sales/paired','all','event:a',1,9,'{"member":"event:a","happened":true,"at":1799098093280839,"made_at":1799098093280839,"due_at":1799098093280839,"details":{"params":{"REGION":"eu"}},"value":"eu","place":"held"}');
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
INSERT INTO "attempts" VALUES(2,1,7541258673499275898,5,'exited with code 3','agent-1',1799098090781560,1799098090800908,'');
CREATE TABLE audit (
	id INTEGER NOT NULL, 
	at INTEGER NOT NULL, 
	user TEXT NOT NULL, 
	project TEXT NOT NULL, 
	action TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "audit" VALUES(1,1799098090592123,'admin','default','set secret','key');
INSERT INTO "audit" VALUES(2,1799098090597758,'admin','','set user','ada: operator in default, sees shop [''north'']');
INSERT INTO "audit" VALUES(3,1799098090730538,'admin','default','apply','added secret task/joined/all/event, added calendar office, added queue later, added connection shop, added dataset orders, added trigger counted, added task first, added task broken, added task joined, added task watched, added task monthly');
INSERT INTO "audit" VALUES(4,1799098090743403,'admin','default','run','first as run 1');
INSERT INTO "audit" VALUES(5,1799098090781560,'admin','default','run','broken as run 2');
INSERT INTO "audit" VALUES(6,1799098091814038,'admin','default','submit','run 3');
INSERT INTO "audit" VALUES(7,1799098091817285,'admin','default','submit','run 4');
INSERT INTO "audit" VALUES(8,1799098091824682,'admin','default','pause','queue later');
INSERT INTO "audit" VALUES(9,1799098092231564,'admin','default','disable','monthly');
INSERT INTO "audit" VALUES(10,1799098092248662,'admin','','create token','d2cf742e0105 for user ada');
INSERT INTO "audit" VALUES(11,1799098092616443,'admin','sales','apply','added limit quota, added task first, added task split, added task total, added task paired, added task limited, added task signed [one]');
INSERT INTO "audit" VALUES(12,1799098093053347,'admin','sales','apply','changed task total (ship) [two]');
INSERT INTO "audit" VALUES(13,1799098093218842,'admin','sales','run','first as run 5');
INSERT INTO "audit" VALUES(14,1799098093280839,'admin','sales','fire','a');
INSERT INTO "audit" VALUES(15,1799098093285667,'admin','sales','run','limited as run 9');
INSERT INTO "audit" VALUES(16,1799098093307087,'admin','sales','run','signed as run 10');
INSERT INTO "audit" VALUES(17,1799098093312278,'admin','sales','run','signed as run 11');
INSERT INTO "audit" VALUES(18,1799098093320666,'admin','sales','approve','run 10');
INSERT INTO "audit" VALUES(19,1799098093339265,'admin','','create token','4d4ed3453dcb for user ada, for 1 s');
INSERT INTO "audit" VALUES(20,1799098093354508,'admin','','create token','9ecf011c2f63 for user ada, for 3650 d');
CREATE TABLE call_keys (
	"key" TEXT NOT NULL, 
	created_at INTEGER NOT NULL, 
	answer TEXT NOT NULL, 
	PRIMARY KEY ("key")
);
INSERT INTO "call_keys" VALUES('18f7ae2e76a17b4810c161fe6a5680f1
run default first',1799098090743403,'1');
INSERT INTO "call_keys" VALUES('18f7ae2e79091b8db17d5ba00a572c41
run default broken',1799098090781560,'2');
INSERT INTO "call_keys" VALUES('18f7ae2eb696734a38872daec4bd1013
submit default',1799098091814038,'3');
INSERT INTO "call_keys" VALUES('18f7ae2eb6cc843cabb82bc41aba7786
submit default',1799098091817285,'4');
INSERT INTO "call_keys" VALUES('18f7ae2f0a2c4d6972297115d092da4a
run sales first',1799098093218842,'5');
INSERT INTO "call_keys" VALUES('18f7ae2f0e0b8c9d68f687fdfade5910
fire a [''sales'']',1799098093280839,'{"runs": [], "no_runs": [{"task": "paired", "reason": "its `all` still waited for the event b", "refused": false, "no_room": false}]}');
INSERT INTO "call_keys" VALUES('18f7ae2f0e4d64123fbde88a09323a88
run sales limited',1799098093285667,'9');
INSERT INTO "call_keys" VALUES('18f7ae2f0f9ed4f797727a92da90e3fb
run sales signed',1799098093307087,'10');
INSERT INTO "call_keys" VALUES('18f7ae2f0fc057e02dd37ffd0fb36ea9
run sales signed',1799098093312278,'11');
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
INSERT INTO "commits" VALUES(1,1,39);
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
INSERT INTO "decisions" VALUES(1,'joined','all','partial','its `all` still waited for the event go',1,1799098090766586,1799098090766586,'default');
INSERT INTO "decisions" VALUES(2,'monthly','','off','the task was disabled by admin',1,1799098092231564,1799098092231564,'default');
INSERT INTO "decisions" VALUES(3,'sales/paired','all','partial','its `all` still waited for the event b',1,1799098093280839,1799098093280839,'sales');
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
INSERT INTO "limit_starts" VALUES('sales/quota','x',1799098093285667,1);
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
INSERT INTO "revisions" VALUES('first',1,1799098090730385,'default','added','admin','',X'0A05666972737412280A266563686F202224574F5244223B206563686F2037203E2022244F4E4355455F524553554C5422720D0A04574F5244120568656C6C6FCA010D4575726F70652F4265726C696E');
INSERT INTO "revisions" VALUES('broken',1,1799098090730385,'default','added','admin','',X'0A0662726F6B656E12080A066578697420338001018A01020801CA010D4575726F70652F4265726C696E');
INSERT INTO "revisions" VALUES('joined',1,1799098090730385,'default','added','admin','',X'0A066A6F696E656412310A2F746573742022244B455922203D20687573682D68757368202626206361742022244F4E4355455F5041594C4F414422620C0A034B4559120512036B6579A201056669727374CA010D4575726F70652F4265726C696ED20134422A0A072A0566697273740A1F3A1D0A02676F121712157461736B2F6A6F696E65642F616C6C2F6576656E745A06088090FBD309');
INSERT INTO "revisions" VALUES('watched',1,1799098090730385,'default','added','admin','',X'0A0777617463686564122B0A296563686F2022244F4E4355455F50524556494F55535F56414C554520244F4E4355455F56414C554522CA010D4575726F70652F4265726C696ED201095207636F756E746564');
INSERT INTO "revisions" VALUES('monthly',1,1799098090730385,'default','added','admin','',X'0A076D6F6E74686C792A1B0A066F72646572732A110A05737461746512080A06636C6F736564CA010D4575726F70652F4265726C696ED2011D221B4A0208126A0C0A0AFFFFFFFFFFFFFFFFFF018201066F6666696365');
INSERT INTO "revisions" VALUES('sales/first',1,1799098092616308,'sales','added','admin','one',X'0A056669727374121F0A1D6563686F205B312C20325D203E2022244F4E4355455F524553554C5422');
INSERT INTO "revisions" VALUES('sales/split',1,1799098092616308,'sales','added','admin','one',X'0A0573706C697412420A407465737420244954454D203D2031207C7C2074657374202D65206D656E646564202626206563686F20244954454D203E2022244F4E4355455F524553554C5422D201072A05666972737482020712056669727374');
INSERT INTO "revisions" VALUES('sales/total',1,1799098092616308,'sales','added','admin','one',X'0A05746F74616C120C0A0A2E2F746F74616C2E7368D201072A0573706C6974EA010E0A055041525453120573706C6974FA0100D2020D0A04726F6C6512050A037765629A0342124065303632386637623831616338663661373763646335353164386663613066633733646432306438643638633165356362663263366333343138653030623036');
INSERT INTO "revisions" VALUES('sales/paired',1,1799098092616308,'sales','added','admin','one',X'0A06706169726564120E0A0C6563686F2024524547494F4E720A0A06524547494F4E1200D20120420E0A053A030A01610A053A030A01625A06088090FBD3097206524547494F4E');
INSERT INTO "revisions" VALUES('sales/limited',1,1799098092616308,'sales','added','admin','one',X'0A076C696D6974656412060A0474727565980103C2020571756F74619203120A08435553544F4D45521206120178120179');
INSERT INTO "revisions" VALUES('sales/signed',1,1799098092616308,'sales','added','admin','one',X'0A067369676E656412060A0474727565FA0100');
INSERT INTO "revisions" VALUES('sales/total',2,1799098093053313,'sales','changed','admin','two',X'0A05746F74616C120C0A0A2E2F746F74616C2E7368D201072A0573706C6974EA010E0A055041525453120573706C6974FA0100D2020D0A04726F6C6512050A037765629A0342124034363038653136616434366132336563316663386336343234333637663534393833386466313262393632353533383163333338353631633462356464336331');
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
INSERT INTO "runs" VALUES(1,3,1,'444918e3f3aa642a321d6360a636aaab','agent-1',5574692801682126411,1799098090743403,1799098090766109,0,'','7',1813,19181568,1,5,0,1799098090743403,'{"starters":["admin"],"params":{"WORD":"saved"}}','first','first','default','default','manual','admin',1799098090743403,'',0,0,0,'');
INSERT INTO "runs" VALUES(2,5,2,'444918e3f3aa642a321d6360a636aaab','agent-1',8742613708616891267,1799098091801473,1799098091806697,3,'exited with code 3','',1008,19181568,1,5,1799098091801148,1799098090781560,'','broken','broken','default','default','manual','admin',1799098090781560,'',0,0,0,'');
INSERT INTO "runs" VALUES(3,4,0,'','',0,0,0,-1,'','',0,0,0,2,0,1799098091814038,'{"title":"Kept"}','','Run of echo','default','default','submit','admin',1799098091814038,'EgsKCWVjaG8gaGVsZA==',0,0,0,'');
INSERT INTO "runs" VALUES(4,1,0,'','',0,0,0,-1,'','',0,0,0,5,32472144000000000,32472144000000000,'','','Run of s.sh','default','later','submit','admin',1799098091817285,'GgRzLnNoMgUKA2EgYkoFbGF0ZXI=',0,0,0,'');
INSERT INTO "runs" VALUES(5,3,1,'444918e3f3aa642a321d6360a636aaab','agent-1',4668769671182530402,1799098093218842,1799098093231403,0,'','[1,2]',928,19181568,1,5,0,1799098093218842,'{"starters":["admin"]}','sales/first','first','sales','default','manual','admin',1799098093218842,'',0,0,0,'');
INSERT INTO "runs" VALUES(6,5,1,'','',0,1799098093232029,1799098093244455,-1,'1 of 2 parts did not complete: 2','',0,0,1,5,0,1799098093218842,'{"starters":["admin"],"first":"sales/first","parent":5,"parts":{"total":2,"variable":"ITEM","at_once":0,"stop_after":0,"completed":1,"failed":1,"cancelled":0}}','sales/split','split','sales','default','after','admin',1799098093232029,'',5,0,0,'');
INSERT INTO "runs" VALUES(7,3,1,'444918e3f3aa642a321d6360a636aaab','agent-1',8877974792761048154,1799098093232029,1799098093243026,0,'','1',798,19181568,1,5,0,1799098093218842,'{"part":0,"params":{"ITEM":"1"}}','sales/split','1','sales','default','after','admin',1799098093232029,'',5,6,0,'');
INSERT INTO "runs" VALUES(8,5,1,'444918e3f3aa642a321d6360a636aaab','agent-1',8877974792761048149,1799098093232029,1799098093243053,1,'exited with code 1','',678,19181568,1,5,0,1799098093218842,'{"part":1,"params":{"ITEM":"2"},"lease":86400000000}','sales/split','2','sales','default','after','admin',1799098093232029,'',5,6,0,'');
INSERT INTO "runs" VALUES(9,3,1,'444918e3f3aa642a321d6360a636aaab','agent-1',5104261036462782561,1799098093285667,1799098093294367,0,'','',995,19181568,1,5,0,1799098093285667,'{"params":{"CUSTOMER":"x"}}','sales/limited','limited','sales','default','manual','admin',1799098093285667,'',0,0,0,'');
INSERT INTO "runs" VALUES(10,3,1,'444918e3f3aa642a321d6360a636aaab','agent-1',1574569775346461621,1799098093320666,1799098093326368,0,'','',765,19181568,1,5,0,1799098093307087,'{"starters":["admin"],"approval":{"by":"admin","at":1799098093320666,"comment":"Seen","rejected":false}}','sales/signed','signed','sales','default','manual','admin',1799098093307087,'',0,0,0,'');
INSERT INTO "runs" VALUES(11,4,0,'','',0,0,0,-1,'','',0,0,0,5,0,1799098093312278,'{"starters":["admin"],"approval":{}}','sales/signed','signed','sales','default','manual','admin',1799098093312278,'',0,0,0,'');
CREATE TABLE secrets (
	project TEXT NOT NULL, 
	name TEXT NOT NULL, 
	set_at INTEGER NOT NULL, 
	sealed BLOB NOT NULL, 
	PRIMARY KEY (project, name)
);
INSERT INTO "secrets" VALUES('default','key',1799098090592123,X'F9AA5346850955D5749ABF1812CF5CB0E8C02053A1FEFC313313720B5B78E11B140EF9B17B');
INSERT INTO "secrets" VALUES('default','task/joined/all/event',1799098090730538,X'FCDEE58CC1C1E7382EB8F4D5C928741660903B324919922560FAA4DC79D00CDA72618FBC24EC1F');
CREATE TABLE settings (
	name TEXT NOT NULL, 
	value TEXT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "settings" VALUES('key_check','b8d0ce7243edf4dd235f7894f6a64266829df7758e0d39a51df3a826b31c4101');
INSERT INTO "settings" VALUES('authority','3WkQYKJD8b+KMFHOdaoKrrS7d231ZrwO+fbcrGZ83izBp7CMyMMRpQTTyf4T21lMzlNsycA7XDM/fAJ4LYODZr0yafCaCF02EXd1ME9Nul040WwqrRgTkLu3gzMfvYxdoTB0seOL1uf/Il7O3Ez9k1A5BFpHZNev426c9TofWSWdv6AvNBzGjWst5bCqieMykkbX30r3qUc8XCFi2h1hZsJG0r7unCkZ5ZmYnNvDCDbFnIzS9TutnMjiHhzGzQb6tmwiBfTQ0GAskbdSzMCTluzip4YEpJIg6+vvv52uOg9AwtaMFh9vqb4VZlrHqPa+VlCWtpdkjR4YeCNEnzRzVTaSA/xmTjNV9FwfjZKqeDUzzER4GGLua7J3rcCKuhFvpMvd+QvGIftjrlgK/MXiST65zrp7HprPxP0CKZZmsoDj34HAlRYLtVw01X8NiLJmhA8uQgx5FXuGKPe4RDdZCH2WoDgDd7Z6VmXR4J77l1YSsWyr72gyMe2GnhJYW5rsG8ZYG6cBEFJ89wjrl9y/5El/RmdZpTeOSeU2BckX45LBckazN5qa3sqd7vMwwCD3BwWGQ7UFb3TlhsxLjFTh8otmEI0mw1+btyrn78yB6Y0iI97Sp2/j4kt2f7gUfHRHG7gLGagKkF7aYK2c39Spw3C+Z/C4SUgyztXHLJsmv1btzt64xPx/NYSFbK6h+YL9wykKLelHInm3agz0jOcq/6RYinr9OF5VvEF4IIF9wAxM2TR905CXK2yV/fWoNji3oF5F9djptNKdx92EaTVUI8N8OA5snwQpKx8Kq2jO7iKoC7KWxXrEFssid9VgZPjsvUludPgAN2S6v/eCfJk0MmOIxgDZ7AaRowAfqKiaootmJC1srIbc8QdXusdhkhjMBohGgbDsJwz2OIYuEb5O9CYFWNPW2pYTrsZNfEkndfD/dyHcogm3avqwlIiQ431QUI5FSPBjd6WVi5Oni9YWyqLvWBVQi9ESZHiz8jo2DfBZ8X15RLh2gSimQDJeu0hT9/1aMLyDHPupEE9gK4gFlC0SJLfEf6vpT7023XNKw9o9kdyrFJzkRQnc4R1Wbx0gUJVxTX9ZjCdS39azsBoXCG15aHdTfvXeljR8F4dquHzrlEKGshauOlwQqeMw+8r/DMcyJop/aMI3p54MvoTE3P680zD0b5f5XSZyc/mCHyWgzcJGcHyhbKpLxmoIoL2SuQ==');
INSERT INTO "settings" VALUES('admin_token_id','31591b8ddece');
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
CREATE TABLE suspect_runs (
	id INTEGER NOT NULL, 
	task TEXT NOT NULL, 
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
INSERT INTO "task_states" VALUES('first',1,1799098090730385,3,1,1799098090766109,1799098090766109,'{"longest_run":60000000}',0);
INSERT INTO "task_states" VALUES('broken',1,1799098090730385,5,2,1799098091806697,0,'',0);
INSERT INTO "task_states" VALUES('joined',1,1799098090730385,0,0,0,0,'',0);
INSERT INTO "task_states" VALUES('watched',1,1799098090730385,0,0,0,0,'',0);
INSERT INTO "task_states" VALUES('monthly',0,1799098092231564,0,0,0,0,'',0);
INSERT INTO "task_states" VALUES('sales/first',1,1799098092616308,3,5,1799098093231403,1799098093231403,'{"longest_run":60000000}',0);
INSERT INTO "task_states" VALUES('sales/split',1,1799098092616308,5,6,1799098093244455,0,'{"longest_run":60000000}',1799098093218842);
INSERT INTO "task_states" VALUES('sales/total',1,1799098092616308,0,0,0,0,'',0);
INSERT INTO "task_states" VALUES('sales/paired',1,1799098092616308,0,0,0,0,'',0);
INSERT INTO "task_states" VALUES('sales/limited',1,1799098092616308,3,9,1799098093294367,1799098093294367,'{"longest_run":60000000}',0);
INSERT INTO "task_states" VALUES('sales/signed',1,1799098092616308,3,10,1799098093326368,1799098093326368,'{"longest_run":60000000}',0);
CREATE TABLE tokens (
	id TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	body BLOB NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "tokens" VALUES('d2cf742e0105','9b86f90f1cccd6102dc2018afc83322cba66462d01bd134982c8154973fc60f2',X'0A0C6432636637343265303130351A036164612A0B08EC9DF0D90610F08FC976');
INSERT INTO "tokens" VALUES('4d4ed3453dcb','60295d25b0d46d89e4f2f1ec05b53ebf1fd6ed64eb85bb1f39bac6deb54c5bfe',X'0A0C3464346564333435336463621A036164612A0C08ED9DF0D90610E88BE3A101320C08EE9DF0D90610E88BE3A101');
INSERT INTO "tokens" VALUES('9ecf011c2f63','68ce36a4f5a48199a10f9054f2212a814e6efa20512ea853603fc40e4efb5de5',X'0A0C3965636630313163326636331A036164612A0C08ED9DF0D90610E0B985A901320C08EDA3A0F00710E0B985A901');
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
INSERT INTO "trigger_states" VALUES('watched','counted','watch:0d22eb6c1daae83048ecfe97',1,0,0,0,'{"level":["number",41],"views":[{"id":1,"agent":"444918e3f3aa642a321d6360a636aaab","checked_at":1799098090730538}],"last_view":1,"since":1799098090730538,"change":0,"done":"41"}');
INSERT INTO "trigger_states" VALUES('joined','all','all:ee6fa345accf110e7cfd8ee5',1,0,0,0,'');
INSERT INTO "trigger_states" VALUES('joined','all/after','after:first',1,0,0,0,'');
INSERT INTO "trigger_states" VALUES('joined','all/event','event:go',1,0,0,0,'');
INSERT INTO "trigger_states" VALUES('monthly','schedule','a3c27973863bafb042818bcd',1,0,1799098090730385,0,'');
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
CREATE INDEX runs_by_task ON runs (task, id) WHERE part_of + 0 = 0;
CREATE INDEX runs_by_project ON runs (project, id);
CREATE INDEX runs_by_task_and_queue ON runs (task, queue, id) WHERE part_of + 0 = 0;
CREATE INDEX runs_by_chain ON runs (chain_id, id) WHERE chain_id <> 0 AND part_of = 0;
CREATE INDEX runs_by_whole ON runs (part_of, id) WHERE part_of <> 0;
CREATE INDEX runs_open_failures_by_task ON runs (task, id) WHERE (status + 0 = 5 OR status + 0 = 7) AND retried_by = 0 AND part_of = 0 AND dismissed_by = '';
CREATE INDEX runs_by_agent ON runs (agent, id) WHERE finished_at <> 0;
CREATE INDEX runs_open_failures ON runs (id) WHERE (status + 0 = 5 OR status + 0 = 7) AND retried_by = 0 AND part_of = 0 AND dismissed_by = '';
CREATE INDEX runs_open_failures_by_project ON runs (project, retried_by, id) WHERE (status + 0 = 5 OR status + 0 = 7) AND retried_by = 0 AND part_of = 0 AND dismissed_by = '';
CREATE INDEX runs_failed_in_backfills ON runs (id) WHERE (status + 0 = 5 OR status + 0 = 7) AND retried_by = 0 AND part_of = 0 AND length(dismissed_by) = 0 AND replace(details, '"backfill"', '') <> details;
CREATE INDEX runs_by_queue ON runs (queue, id);
CREATE INDEX runs_at_rest_by_task ON runs (task, status, id) WHERE (status + 0 = 3 OR status + 0 = 4 OR status + 0 = 5 OR status + 0 = 6 OR status + 0 = 7 OR status + 0 = 8) AND part_of + 0 = 0;
CREATE INDEX runs_at_rest_by_queue ON runs (queue, status, id) WHERE (status + 0 = 3 OR status + 0 = 4 OR status + 0 = 5 OR status + 0 = 6 OR status + 0 = 7 OR status + 0 = 8);
CREATE INDEX runs_parts_by_task ON runs (task, id) WHERE part_of + 0 <> 0;
CREATE INDEX runs_troubled ON runs (status, id) WHERE (status + 0 = 4 OR status + 0 = 5 OR status + 0 = 6 OR status + 0 = 7 OR status + 0 = 8);
CREATE INDEX runs_unmended ON runs (chain_id, id) WHERE (status + 0 = 5 OR status + 0 = 6 OR status + 0 = 7 OR status + 0 = 8) AND retried_by = 0 AND part_of = 0;
CREATE INDEX runs_unfinished ON runs (id) WHERE finished_at = 0;
CREATE INDEX joined_runs_by_chain ON joined_runs (chain_id, run_id);
CREATE INDEX chain_notes_refused ON chain_notes (chain_id) WHERE refused = 1;
CREATE INDEX suspect_runs_by_task ON suspect_runs (task, id);
CREATE INDEX arrivals_by_life ON arrivals (live, newest_run);
CREATE INDEX run_params_by_digest ON run_params (digest, run_id);
CREATE INDEX decisions_by_task ON decisions (task, id);
CREATE INDEX call_keys_by_age ON call_keys (created_at);
COMMIT;
