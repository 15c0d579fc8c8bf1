decisions:
  recompute-verdicts:
    title: An audit computes each verdict again, and runs nothing
    rationale: A signature shows who said it. Only the same rules, on the same evidence, show that it follows.
  text-stays-text:
    title: Nothing that a user or an agent wrote is ever interpreted on the host
    rationale: Anyone can add an item, and an agent can write anything.

# grep exits 1 when it finds nothing. `! grep` would pass on 2 as well, when the folder has moved.
constraints:
  pure-core:
    claim: The core touches no process, socket, database or clock.
    type: architecture
    decision: recompute-verdicts
    run: >-
      grep -rnE --include='*.py' '^\s*(import|from) (os|subprocess|socket|sqlite3|shutil|tempfile|httpx)\b|datetime\.now|time\.time'
      engine/sowloop/core; test $? = 1
    covers: ["engine/sowloop/core/**"]
    violated_by: echo 'import subprocess' >> engine/sowloop/core/rules/verdict.py
  inert-auditor:
    claim: The auditor's own code starts no process, and imports nothing that runs checks or agents.
    type: security
    decision: recompute-verdicts
    run: >-
      grep -rnE --include='*.py' '^\s*(import|from) (subprocess|sowloop\.(sandbox|workspace|checks|agents|executor))\b'
      engine/sowloop/audit; test $? = 1
    covers: ["engine/sowloop/audit/**"]
    violated_by: echo 'from sowloop.sandbox import open_sandbox' >> engine/sowloop/audit/__init__.py
  no-interpreted-input:
    claim: >-
      The engine reads YAML with its own reader, or another tool's with a loader that makes only text. It unpickles
      nothing, and never passes shell=True.
    type: security
    decision: text-stays-text
    run: grep -rnP --include='*.py' 'yaml\.(safe_|full_|unsafe_)?load(?!\(text, yaml\.BaseLoader\))|\bpickle\b|shell=True' engine; test $? = 1
    covers: ["engine/**"]
    violated_by: echo 'import pickle' >> engine/sowloop/store/files.py
  no-blanket-except:
    claim: No handler catches Exception, or is bare.
    type: style
    run: grep -rnE --include='*.py' '^\s*except( Exception\b|:)' engine; test $? = 1
    covers: ["engine/**"]
    violated_by: >-
      printf 'try:\n    pass\nexcept Exception:\n    pass\n' >> engine/sowloop/store/files.py
