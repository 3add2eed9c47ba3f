from parity.case import Case
from parity.cases.corpus import corpus
from parity.cases.column_types import DEFINITIONS
def odd(cols, opts, name, upd=""):
    s=DEFINITIONS+"CREATE TABLE odd (id int PRIMARY KEY, "+", ".join(f"{n} {t}" for n,t,v in cols)+");\n"
    ins=lambda i: f"INSERT INTO odd VALUES ({i}, "+", ".join(v for n,t,v in cols)+");\n"
    return Case(name, s+ins(1)+"-- stream\n"+ins(2)+upd, opts)
COLS=[("nm","name","'x'"),("neg","numeric(3,-2)","0"),("nan","numeric(5,2)","'NaN'"),("inf","numeric","'Infinity'"),("tz","timetz","'01:00+15:59:59'"),("grid","int[]","'{{1,2},{3,4}}'"),("bits","bit(2)[]","'{10}'"),("boxes","box[]","ARRAY['(0,0),(1,1)'::box]"),("lines","line[]","ARRAY['{1,2,3}'::line]"),("moods","mood[]","'{ok,NULL}'"),("nans","numeric[]","'{NaN,1}'"),("f","float8","'2e23'")]
def deliberate_cases():
    pl=corpus("outbox_payloads").split("ARRAY[\n")
    items=pl[1].split("\n])")[0].split(",\n")
    return [odd(COLS,{}, "odd-values")]+[Case(f"odd-expand-{i+1}", pl[0]+"ARRAY[\n"+it+"\n])"+pl[1].split("\n])")[1], {"table.expand.json.payload":"true"}) for i,it in enumerate(items)]
