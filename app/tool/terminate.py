from typing import Literal

from app.schema import Status
from app.tool.base import BaseTool, Conclusion


class Terminate(BaseTool):
    name: str = "terminate"
    description: str = "End the task: success with the answer, or failure with the reason."

    async def execute(self, status: Literal["success", "failure"], answer: str = "") -> Conclusion:
        outcome = Status.SUCCESS if status == "success" else Status.FAILED
        return Conclusion(output=f"Ended with {status}.", status=outcome, answer=answer)
