"""What one sandboxed command may use."""

from pydantic import Field

from sowloop.model.form import Form, Size


class Limits(Form):
    memory: Size = Field(4 * 1024**3, description="For all the processes of one command together.")
    processes: int = Field(1024, ge=16, description="Of one command.")
